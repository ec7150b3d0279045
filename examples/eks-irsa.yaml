AWSTemplateFormatVersion: "2010-09-09"
Description: Lets one Kubernetes service account assume a role that is defined elsewhere, through IRSA.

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
  Revision:
    Type: String
    Default: "1"
    Description: Change it to put the statement back after the role's owner has overwritten it.

Resources:
  Trust:
    Type: Custom::EKSServiceAccountTrust
    Properties:
      ServiceToken: !ImportValue stackhand-EKSServiceAccountTrust
      RoleName: !Ref RoleName
      ClusterName: !Ref ClusterName
      Namespace: !Ref Namespace
      ServiceAccount: !Ref ServiceAccount
      # Only if the cluster has none. It is never deleted.
      CreateOIDCProvider: true
      Revision: !Ref Revision

Outputs:
  RoleArn:
    Description: The value for the service account's eks.amazonaws.com/role-arn annotation.
    Value: !GetAtt Trust.RoleArn
