AWSTemplateFormatVersion: "2010-09-09"
Description: A Lightsail container that gets a secret and a parameter as environment variables.

# First create both, each with a tag that names this stack:
#
#   aws secretsmanager create-secret --name web/database --secret-string file://database.json \
#     --tags Key=stackhand:deploy,Value=STACK_NAME
#   aws ssm put-parameter --name /web/api-token --type SecureString --value file://token.txt \
#     --tags Key=stackhand:deploy,Value=STACK_NAME

Parameters:
  Revision:
    Type: String
    Default: "1"
    Description: Change it to deploy the current values, as after a rotation.

Resources:
  Service:
    Type: AWS::Lightsail::Container
    Properties:
      ServiceName: web
      Power: nano
      Scale: 1

  Deployment:
    Type: Custom::LightsailDeployment
    Properties:
      ServiceToken: !ImportValue stackhand-LightsailDeployment
      ServiceName: !Ref Service
      Revision: !Ref Revision
      Containers:
        - ContainerName: web
          Image: public.ecr.aws/nginx/nginx:stable
          Secrets:
            # The key "password" of a JSON secret.
            - Variable: DATABASE_PASSWORD
              ValueFrom: !Sub "arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:web/database:password::"
            - Variable: API_TOKEN
              ValueFrom: /web/api-token
          Ports:
            - {Port: "80", Protocol: HTTP}
      PublicEndpoint: {ContainerName: web, ContainerPort: 80}

Outputs:
  Url:
    Value: !GetAtt Deployment.Url
