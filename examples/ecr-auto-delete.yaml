AWSTemplateFormatVersion: "2010-09-09"
Description: A repository that is emptied when, and only when, this stack deletes it.

Parameters:
  RepositoryName:
    Type: String
    Default: web
  Stage:
    Type: String
    Default: dev
    AllowedValues: [dev, prod]
    Description: In prod the repository and its images outlive the stack.

Conditions:
  IsProd: !Equals [!Ref Stage, prod]

Resources:
  Repository:
    Type: AWS::ECR::Repository
    DeletionPolicy: !If [IsProd, Retain, Delete]
    UpdateReplacePolicy: !If [IsProd, Retain, Delete]
    Properties:
      RepositoryName: !Ref RepositoryName

  AutoDeleteImages:
    Type: Custom::ECRAutoDeleteImages
    Properties:
      ServiceToken: !ImportValue stackhand-ECRAutoDeleteImages
      # !Ref makes CloudFormation delete this resource before the repository.
      RepositoryName: !Ref Repository
      # Not needed for safety: it keeps OnStackDelete current when Stage changes.
      Revision: !Ref Stage

Outputs:
  RepositoryUri:
    Value: !GetAtt Repository.RepositoryUri
  OnStackDelete:
    Description: What deleting this stack will do to the images.
    Value: !GetAtt AutoDeleteImages.OnStackDelete
