import { IRepository } from 'aws-cdk-lib/aws-ecr'
import { IRole } from 'aws-cdk-lib/aws-iam'
import { CfnContainer } from 'aws-cdk-lib/aws-lightsail'
import { Construct } from 'constructs'
import { StackhandProps, stackhandResource } from './provider'

export interface ImagePullerRoleProps extends StackhandProps {
  /** The container service, or the name of one outside this app. */
  readonly service: CfnContainer | string
  /** Turns the role off when this resource is deleted. Defaults to false. */
  readonly deactivateOnDelete?: boolean
}

/** Turns on a Lightsail container service's ECR image puller role. */
export class ImagePullerRole extends Construct {
  readonly serviceName: string
  readonly principalArn: string

  constructor(scope: Construct, id: string, props: ImagePullerRoleProps) {
    super(scope, id)
    // ref, unlike serviceName, makes CloudFormation wait for the service.
    this.serviceName = typeof props.service === 'string' ? props.service : props.service.ref
    this.principalArn = stackhandResource(this, 'LightsailImagePullerRole', props, {
      ServiceName: this.serviceName,
      DeactivateOnDelete: props.deactivateOnDelete,
    }).getAttString('PrincipalArn')
  }
}

export interface PullAccessProps extends StackhandProps {
  readonly repository: IRepository
  /** Roles rather than ARNs, so that a service's own `attrPrincipalArn` cannot be passed by mistake. */
  readonly principals: readonly (ImagePullerRole | IRole)[]
}

/** Adds one pull-only statement to a repository's policy, and leaves the rest alone. */
export class PullAccess extends Construct {
  readonly principals: PullAccessProps['principals']
  /** Resolves only once the grant is in place. */
  readonly repositoryUri: string

  constructor(scope: Construct, id: string, props: PullAccessProps) {
    super(scope, id)
    this.principals = props.principals
    this.repositoryUri = stackhandResource(this, 'ECRPullAccess', props, {
      RepositoryName: props.repository.repositoryName,
      PrincipalArns: props.principals.map((p) => (p instanceof ImagePullerRole ? p.principalArn : p.roleArn)),
    }).getAttString('RepositoryUri')
  }

  /** An image in the repository, by tag or by `sha256:` digest. */
  image(tagOrDigest: string): PrivateImage {
    return { access: this, uri: `${this.repositoryUri}${tagOrDigest.startsWith('sha256:') ? '@' : ':'}${tagOrDigest}` }
  }
}

/** An image with the grant that lets it be pulled. Get one from `PullAccess.image`. */
export interface PrivateImage {
  readonly access: PullAccess
  readonly uri: string
}

export interface Container {
  readonly image: PrivateImage | { readonly publicImage: string }
  readonly command?: readonly string[]
  readonly environment?: Readonly<Record<string, string>>
  readonly ports?: Readonly<Record<number, 'HTTP' | 'HTTPS' | 'TCP' | 'UDP'>>
}

export interface LightsailDeploymentProps<Name extends string> extends StackhandProps {
  /** The puller role of the service to deploy to. */
  readonly pullerRole: ImagePullerRole
  /** By container name. */
  readonly containers: Readonly<Record<Name, Container>>
  readonly publicEndpoint?: {
    readonly containerName: NoInfer<Name>
    readonly containerPort: number
    readonly healthCheck?: CfnContainer.HealthCheckConfigProperty
  }
}

/** Deploys containers once their images can be pulled, and fails the stack if they do not start. */
export class LightsailDeployment<Name extends string> extends Construct {
  readonly url: string
  readonly version: string

  constructor(scope: Construct, id: string, props: LightsailDeploymentProps<Name>) {
    super(scope, id)
    const endpoint = props.publicEndpoint
    const health = endpoint?.healthCheck
    const resource = stackhandResource(this, 'LightsailDeployment', props, {
      ServiceName: props.pullerRole.serviceName,
      Containers: Object.entries<Container>(props.containers).map(([name, container]) => ({
        ContainerName: name,
        Image: this.imageUri(container.image, props.pullerRole),
        Command: container.command,
        Environment: container.environment && Object.entries(container.environment).map(([Variable, Value]) => ({ Variable, Value })),
        Ports: container.ports && Object.entries(container.ports).map(([Port, Protocol]) => ({ Port, Protocol })),
      })),
      PublicEndpoint: endpoint && {
        ContainerName: endpoint.containerName,
        ContainerPort: endpoint.containerPort,
        HealthCheckConfig: health && {
          HealthyThreshold: health.healthyThreshold,
          IntervalSeconds: health.intervalSeconds,
          Path: health.path,
          SuccessCodes: health.successCodes,
          TimeoutSeconds: health.timeoutSeconds,
          UnhealthyThreshold: health.unhealthyThreshold,
        },
      },
    })
    this.node.addDependency(props.pullerRole)
    this.url = resource.getAttString('Url')
    this.version = resource.getAttString('Version')
  }

  private imageUri(image: Container['image'], pullerRole: ImagePullerRole): string {
    if ('publicImage' in image) {
      return image.publicImage
    }
    if (!image.access.principals.includes(pullerRole)) {
      throw new Error(`${image.access.node.path} does not grant ${pullerRole.node.path}: add it to principals`)
    }
    this.node.addDependency(image.access)
    return image.uri
  }
}
