import { IRepository } from 'aws-cdk-lib/aws-ecr'
import { IRole } from 'aws-cdk-lib/aws-iam'
import { Construct } from 'constructs'
import { addConsentIfShared } from './consent'
import { ImagePullerRole } from './image-puller-role'
import { StackhandProps, stackhandResource } from './resource'
import { REPOSITORY, requireLocal } from './target'

export interface PullAccessProps extends StackhandProps {
  /** A repository in this account and region. One from outside the app must be tagged `stackhand:pull-access=<stack name>`. */
  readonly repository: IRepository
  /** Who may pull. Not ARNs, since a service's `attrPrincipalArn` is easily mistaken for its puller role's. */
  readonly principals: (ImagePullerRole | IRole)[]
}

/** An image with the grant that lets it be pulled. Get one from `PullAccess.image`. */
export interface PrivateImage {
  /** The grant. */
  readonly access: PullAccess
  /** The image's full name. */
  readonly uri: string
}

/** Adds one pull-only statement to a repository's policy, and leaves the rest alone. */
export class PullAccess extends Construct {
  /** Who may pull. */
  readonly principals: (ImagePullerRole | IRole)[]
  /** The repository's URI. It resolves only once the grant is in place. */
  readonly repositoryUri: string

  constructor(scope: Construct, id: string, props: PullAccessProps) {
    super(scope, id)
    const { repository } = props
    requireLocal(this, repository, repository.repositoryArn)
    this.principals = props.principals
    this.repositoryUri = stackhandResource(this, 'ECRPullAccess', props, {
      RepositoryName: repository.repositoryName,
      PrincipalArns: props.principals.map((p) => (p instanceof ImagePullerRole ? p.principalArn : p.roleArn)),
    }).getAttString('RepositoryUri')
    addConsentIfShared(this, repository.repositoryName, REPOSITORY)
  }

  /** Returns an image in the repository, by tag or by `sha256:` digest. */
  image(tagOrDigest: string): PrivateImage {
    return { access: this, uri: `${this.repositoryUri}${tagOrDigest.startsWith('sha256:') ? '@' : ':'}${tagOrDigest}` }
  }
}
