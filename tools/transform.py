"""Prints a SAM template as the CloudFormation that AWS would make of it."""
import json
import sys

from samtranslator.translator.transform import transform
from samtranslator.yaml_helper import yaml_parse


class NoManagedPolicies:
    """Stands in for the loader that would ask IAM. The template uses none."""

    def load(self):
        return {}


with open(sys.argv[1], encoding="utf-8") as source:
    template = yaml_parse(source.read())
# sam deploy would have uploaded the code by now.
for resource in template["Resources"].values():
    properties = resource.get("Properties", {})
    if "CodeUri" in properties:
        properties["CodeUri"] = "s3://bucket/" + properties["CodeUri"]
json.dump(transform(template, {}, NoManagedPolicies()), sys.stdout, indent=1)
