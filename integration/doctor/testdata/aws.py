"""Stands in for the AWS CLI. botocore checks each command and flag against the service's model, as it does there."""
import sys

import botocore.session
from botocore import xform_name

service, command, *words = sys.argv[1:]
flags = {}
for word in words:
    if word.startswith("--"):
        flag = word[2:]
        flags[flag] = True
    else:
        flags[flag] = word

client = botocore.session.get_session().create_client(service, region_name=flags.pop("region"))
method = command.replace("-", "_")
shape = client.meta.service_model.operation_model(client.meta.method_to_api_mapping[method]).input_shape
members = {xform_name(member, "-"): member for member in shape.members}
getattr(client, method)(**{members[flag]: value for flag, value in flags.items()})
