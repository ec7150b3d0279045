AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Empties a repository from outside this stack when the stack is deleted. The
  repository's owner agrees by tagging it stackhand:auto-delete-images=<stack name>.

Parameters:
  RepositoryName:
    Type: String

Resources:
  AutoDeleteImages:
    Type: Custom::ECRAutoDeleteImages
    Properties:
      ServiceToken: !ImportValue stackhand-ECRAutoDeleteImages
      RepositoryName: !Ref RepositoryName
