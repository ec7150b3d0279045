AWSTemplateFormatVersion: "2010-09-09"
Description: Gives one Kubernetes service account a role that is defined elsewhere, through EKS Pod Identity.

Parameters:
  RoleName:
    Type: String
    Description: An existing role, whose tag stackhand:eks-cluster names the cluster.
  ClusterName:
    Type: String
  Namespace:
    Type: String
    Default: shop
  ServiceAccount:
    Type: String
    Default: web

Resources:
  Trust:
    Type: Custom::EKSServiceAccountTrust
    Properties:
      ServiceToken: !ImportValue stackhand-EKSServiceAccountTrust
      Mode: PodIdentity
      RoleName: !Ref RoleName
      ClusterName: !Ref ClusterName
      Namespace: !Ref Namespace
      ServiceAccount: !Ref ServiceAccount

  # Leave session tags on: the trust statement's conditions match them.
  Association:
    Type: AWS::EKS::PodIdentityAssociation
    Properties:
      ClusterName: !Ref ClusterName
      Namespace: !Ref Namespace
      ServiceAccount: !Ref ServiceAccount
      # The attribute makes the association wait for the trust.
      RoleArn: !GetAtt Trust.RoleArn
