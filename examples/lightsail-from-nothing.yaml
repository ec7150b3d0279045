AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  A repository and a Lightsail container service in one stack.
  Deploy it, push an image to RepositoryUri, then deploy it again with ImageTag set.

Parameters:
  Name:
    Type: String
    Default: app
    Description: The name of both the repository and the service.
  ImageTag:
    Type: String
    Default: ""
    Description: Leave it empty until an image has been pushed.

Conditions:
  HasImage: !Not [!Equals [!Ref ImageTag, ""]]

Resources:
  Repository:
    Type: AWS::ECR::Repository
    Properties:
      RepositoryName: !Ref Name
      EmptyOnDelete: true

  Service:
    Type: AWS::Lightsail::Container
    Properties:
      ServiceName: !Ref Name
      Power: nano
      Scale: 1
      # Without this, any update of the service turns its puller role off.
      PrivateRegistryAccess:
        EcrImagePullerRole: {IsActive: true}

  PullerRole:
    Type: Custom::LightsailImagePullerRole
    Properties:
      ServiceToken: !ImportValue stackhand-LightsailImagePullerRole
      ServiceName: !Ref Service

  PullAccess:
    Type: Custom::ECRPullAccess
    Properties:
      ServiceToken: !ImportValue stackhand-ECRPullAccess
      RepositoryName: !Ref Repository
      PrincipalArns:
        - !GetAtt PullerRole.PrincipalArn

  Deployment:
    Type: Custom::LightsailDeployment
    Condition: HasImage
    Properties:
      ServiceToken: !ImportValue stackhand-LightsailDeployment
      ServiceName: !Ref Service
      Containers:
        - ContainerName: app
          Image: !Sub ${PullAccess.RepositoryUri}:${ImageTag}
          Ports:
            - {Port: "80", Protocol: HTTP}
      PublicEndpoint: {ContainerName: app, ContainerPort: 80}

Outputs:
  RepositoryUri:
    Value: !GetAtt Repository.RepositoryUri
  Url:
    Condition: HasImage
    Value: !GetAtt Deployment.Url
