Description: A Fargate service whose roles get their access from its task definition

Parameters:
  Image:
    Type: String
    Default: public.ecr.aws/docker/library/nginx:stable
  VpcId:
    Type: AWS::EC2::VPC::Id
    Description: A VPC with DNS hostnames turned on, which the EFS mount needs
  SubnetId:
    Type: AWS::EC2::Subnet::Id
    Description: A private subnet with a NAT gateway, since the task gets no public address

Resources:
  # Neither role has a policy here. The tag lets stackhand write one.
  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
      Tags:
        - {Key: "stackhand:task-access", Value: "true"}

  TaskRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
      Tags:
        - {Key: "stackhand:task-access", Value: "true"}

  TaskDefinition:
    Type: AWS::ECS::TaskDefinition
    Properties:
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: "256"
      Memory: "512"
      ExecutionRoleArn: !GetAtt ExecutionRole.Arn
      TaskRoleArn: !GetAtt TaskRole.Arn
      ContainerDefinitions:
        - Name: web
          Image: !Ref Image
          Secrets:
            - {Name: API_URL, ValueFrom: !Ref ApiUrl}
            - {Name: DB_PASSWORD, ValueFrom: !Sub "${DatabaseSecret}:password::"}
          MountPoints:
            - {SourceVolume: uploads, ContainerPath: /srv/uploads}
          LogConfiguration:
            LogDriver: awslogs
            Options:
              awslogs-group: !Ref Logs
              awslogs-region: !Ref AWS::Region
              awslogs-stream-prefix: web
      Volumes:
        - Name: uploads
          EFSVolumeConfiguration:
            FilesystemId: !Ref FileSystem
            TransitEncryption: ENABLED
            AuthorizationConfig:
              AccessPointId: !Ref AccessPoint
              IAM: ENABLED

  TaskAccess:
    Type: Custom::ECSTaskAccess
    Properties:
      ServiceToken: !ImportValue stackhand-ECSTaskAccess
      TaskDefinitionArn: !Ref TaskDefinition

  Service:
    Type: AWS::ECS::Service
    # No task may start before its access and its mount target are there.
    DependsOn: [TaskAccess, MountTarget]
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref TaskDefinition
      LaunchType: FARGATE
      DesiredCount: 1
      DeploymentConfiguration:
        DeploymentCircuitBreaker: {Enable: true, Rollback: true}
      NetworkConfiguration:
        AwsvpcConfiguration:
          Subnets: [!Ref SubnetId]
          SecurityGroups: [!Ref TaskSecurityGroup]

  Cluster:
    Type: AWS::ECS::Cluster

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 30

  ApiUrl:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Value: https://api.example.com

  DatabaseSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      GenerateSecretString:
        SecretStringTemplate: '{"username": "web"}'
        GenerateStringKey: password

  FileSystem:
    Type: AWS::EFS::FileSystem
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Encrypted: true
      # Without a policy, any client that reaches the file system gets in.
      FileSystemPolicy:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: {AWS: "*"}
            Action: elasticfilesystem:Client*
            Condition:
              Bool: {"aws:SecureTransport": "false"}

  AccessPoint:
    Type: AWS::EFS::AccessPoint
    Properties:
      FileSystemId: !Ref FileSystem
      PosixUser: {Uid: "1000", Gid: "1000"}
      RootDirectory:
        Path: /uploads
        CreationInfo: {OwnerUid: "1000", OwnerGid: "1000", Permissions: "0750"}

  MountTarget:
    Type: AWS::EFS::MountTarget
    Properties:
      FileSystemId: !Ref FileSystem
      SubnetId: !Ref SubnetId
      SecurityGroups: [!Ref FileSystemSecurityGroup]

  TaskSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Tasks of the service
      VpcId: !Ref VpcId

  FileSystemSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: NFS from the tasks
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 2049, ToPort: 2049, SourceSecurityGroupId: !Ref TaskSecurityGroup}

Outputs:
  Warnings:
    Description: What could not be derived, or looks like a slip
    Value: !Sub "[${TaskAccess.Warnings}]"
