"""Drives a stack of its own through the sandbox, with nothing but boto3."""

import hashlib
import json

import boto3
from botocore.exceptions import ClientError

TEMPLATE = """
Parameters:
  Name: {Type: String}
Resources:
  Images:
    Type: AWS::ECR::Repository
    Properties: {RepositoryName: !Ref Name}
  AutoDelete:
    Type: Custom::ECRAutoDeleteImages
    Properties:
      ServiceToken: !ImportValue stackhand-ECRAutoDeleteImages
      RepositoryName: !Ref Images
Outputs:
  Name: {Value: !Ref Images}
"""
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"

cfn, ecr = boto3.client("cloudformation"), boto3.client("ecr")


def named(name):
    return {"StackName": "outside", "TemplateBody": TEMPLATE, "Parameters": [{"ParameterKey": "Name", "ParameterValue": name}]}


def wait(waiter, **arguments):
    cfn.get_waiter(waiter).wait(StackName="outside", WaiterConfig={"Delay": 0.1, "MaxAttempts": 600}, **arguments)


def refusal(call, **arguments):
    try:
        call(**arguments)
    except ClientError as error:
        return str(error)
    raise AssertionError(f"{call.__name__} was not refused")


def upload(repository, media_type, blob):
    digest = "sha256:" + hashlib.sha256(blob).hexdigest()
    upload_id = ecr.initiate_layer_upload(repositoryName=repository)["uploadId"]
    ecr.upload_layer_part(repositoryName=repository, uploadId=upload_id, partFirstByte=0, partLastByte=len(blob) - 1, layerPartBlob=blob)
    ecr.complete_layer_upload(repositoryName=repository, uploadId=upload_id, layerDigests=[digest])
    return {"mediaType": media_type, "digest": digest, "size": len(blob)}


def push(repository):
    manifest = json.dumps({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": upload(repository, "application/vnd.oci.image.config.v1+json", b"{}"),
        "layers": [upload(repository, "application/vnd.oci.image.layer.v1.tar", bytes(1024))],
    })
    ecr.put_image(repositoryName=repository, imageManifest=manifest, imageTag="v1")
    pulled = ecr.batch_get_image(repositoryName=repository, imageIds=[{"imageTag": "v1"}])["images"]
    assert [image["imageManifest"] for image in pulled] == [manifest], pulled
    return manifest


def repositories():
    names = ecr.get_paginator("describe_repositories").paginate(PaginationConfig={"PageSize": 2}).search("repositories[].repositoryName")
    return [name for name in names if name.startswith("outside-")]


def stacks():
    return {stack["StackName"]: stack for stack in cfn.describe_stacks()["Stacks"]}


cfn.create_stack(**named("outside-a"))
wait("stack_create_complete")
manifest = push("outside-a")
assert "RepositoryNotEmptyException" in refusal(ecr.delete_repository, repositoryName="outside-a")
assert "AlreadyExistsException" in refusal(cfn.create_stack, **named("outside-a"))
assert "No updates are to be performed" in refusal(cfn.update_stack, **named("outside-a"))

cfn.update_stack(**named("outside-b"))
wait("stack_update_complete")
assert repositories() == ["outside-b"], repositories()
assert "LayersNotFoundException" in refusal(ecr.put_image, repositoryName="outside-b", imageManifest=manifest)
push("outside-b")

cfn.create_change_set(ChangeSetName="rename", **named("outside-c"))
wait("change_set_create_complete", ChangeSetName="rename")
cfn.execute_change_set(StackName="outside", ChangeSetName="rename")
wait("stack_update_complete")
assert stacks()["outside"]["Outputs"] == [{"OutputKey": "Name", "OutputValue": "outside-c"}], stacks()
assert "outside" in cfn.list_imports(ExportName="stackhand-ECRAutoDeleteImages")["Imports"]
push("outside-c")

cfn.update_stack(**named("NOT A NAME"))
wait("stack_rollback_complete")
assert len(ecr.list_images(repositoryName="outside-c")["imageIds"]) == 1

cfn.delete_stack(StackName="outside")
wait("stack_delete_complete")
assert repositories() == [] and "outside" not in stacks(), (repositories(), stacks())
deleted = cfn.list_stacks(StackStatusFilter=["DELETE_COMPLETE"])["StackSummaries"]
assert "outside" in [stack["StackName"] for stack in deleted], deleted
