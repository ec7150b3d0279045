import { IRole } from 'aws-cdk-lib/aws-iam'
import { Construct } from 'constructs'
import { StackhandProps, stackhandResource } from './resource'
import { ROLE, isResource, requireLocal } from './target'

export interface ServiceAccountTrustProps extends StackhandProps {
  /** An imported role, tagged `stackhand:eks-cluster=<cluster name>` by its owner. */
  readonly role: IRole
  /** A cluster in this account and region. */
  readonly clusterName: string
  /** The Kubernetes namespace. */
  readonly namespace: string
  /** The service account's name, or several in that namespace. */
  readonly serviceAccount: string | string[]
  /**
   * `IRSA` or `PodIdentity`.
   * @default "IRSA"
   */
  readonly mode?: 'IRSA' | 'PodIdentity'
  /**
   * Creates the cluster's OIDC provider if there is none.
   * @default false
   */
  readonly createOidcProvider?: boolean
}

/** Lets Kubernetes service accounts assume a role that is defined elsewhere. */
export class ServiceAccountTrust extends Construct {
  /** The role's ARN. It resolves only once the trust is in place. */
  readonly roleArn: string

  constructor(scope: Construct, id: string, props: ServiceAccountTrustProps) {
    super(scope, id)
    if (isResource(props.role.node.defaultChild, ROLE)) {
      throw new Error(`${props.role.node.path} is defined in this app, whose next update of it would drop the statement: put the trust in its assumedBy instead`)
    }
    requireLocal(this, props.role, props.role.roleArn)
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
