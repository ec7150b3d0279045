AWSTemplateFormatVersion: "2010-09-09"
Description: A Lightsail container service that runs an image from a private ECR repository, in one deploy.

# This stack does not own the repository, so first tag it with this stack's name:
#
#   aws ecr tag-resource --resource-arn REPOSITORY_ARN --tags Key=stackhand:pull-access,Value=STACK_NAME

Parameters:
  RepositoryName:
    Type: String
    Default: web
    Description: A repository in this account and region that already holds the image, and whose tag stackhand:pull-access lists this stack.
  ImageTag:
    Type: String
    Default: v1
  ServiceName:
    Type: String
    Default: web
  Scale:
    Type: Number
    Default: 1

Resources:
  Service:
    Type: AWS::Lightsail::Container
    Properties:
      ServiceName: !Ref ServiceName
      Power: nano
      Scale: !Ref Scale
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
      RepositoryName: !Ref RepositoryName
      PrincipalArns:
        - !GetAtt PullerRole.PrincipalArn

  Deployment:
    Type: Custom::LightsailDeployment
    Properties:
      ServiceToken: !ImportValue stackhand-LightsailDeployment
      ServiceName: !Ref Service
      Containers:
        - ContainerName: web
          # Taking the URI from PullAccess makes the deployment wait for the grant.
          Image: !Sub ${PullAccess.RepositoryUri}:${ImageTag}
          Environment:
            - Variable: APP_ENV
              Value: production
          Ports:
            - Port: "8080"
              Protocol: HTTP
      PublicEndpoint:
        ContainerName: web
        ContainerPort: 8080
        HealthCheckConfig:
          Path: /
          SuccessCodes: 200-399

Outputs:
  Url:
    Value: !GetAtt Deployment.Url
  Version:
    Value: !GetAtt Deployment.Version
