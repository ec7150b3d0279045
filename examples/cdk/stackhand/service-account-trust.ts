import { IRole, Role } from 'aws-cdk-lib/aws-iam'
import { Construct } from 'constructs'
import { StackhandProps, stackhandResource } from './provider'

export interface ServiceAccountTrustProps extends StackhandProps {
  /** An imported role, tagged `stackhand:eks-cluster=<cluster name>` by its owner. */
  readonly role: IRole
  readonly clusterName: string
  readonly namespace: string
  readonly serviceAccount: string
  /** Defaults to `IRSA`. */
  readonly mode?: 'IRSA' | 'PodIdentity'
  /** Creates the cluster's OIDC provider if there is none. Defaults to false. */
  readonly createOidcProvider?: boolean
}

/** Lets one Kubernetes service account assume a role that is defined elsewhere. */
export class ServiceAccountTrust extends Construct {
  /** Resolves only once the trust is in place. */
  readonly roleArn: string

  constructor(scope: Construct, id: string, props: ServiceAccountTrustProps) {
    super(scope, id)
    if (Role.isRole(props.role)) {
      throw new Error(`${props.role.node.path} is defined in this app, whose next update of it would drop the statement: put the trust in its assumedBy instead`)
    }
    this.roleArn = stackhandResource(this, 'EKSServiceAccountTrust', props, {
      RoleName: props.role.roleName,
      ClusterName: props.clusterName,
      Namespace: props.namespace,
      ServiceAccount: props.serviceAccount,
      Mode: props.mode,
      CreateOIDCProvider: props.createOidcProvider,
    }).getAttString('RoleArn')
  }
}
