import { CfnContainer } from 'aws-cdk-lib/aws-lightsail'
import { Construct } from 'constructs'
import { addConsentIfShared } from './consent'
import { StackhandProps, stackhandResource } from './resource'
import { SERVICE, named, requireLocal } from './target'

export interface ImagePullerRoleProps extends StackhandProps {
  /** The container service, or the name of one outside this app. */
  readonly service: CfnContainer | string
  /**
   * Turns the role off when this resource is deleted.
   * @default false
   */
  readonly deactivateOnDelete?: boolean
}

/** Turns on a Lightsail container service's ECR image puller role. */
export class ImagePullerRole extends Construct {
  /** The service's name. */
  readonly serviceName: string
  /** The puller role's ARN. It resolves only once the role is on. */
  readonly principalArn: string

  constructor(scope: Construct, id: string, props: ImagePullerRoleProps) {
    super(scope, id)
    const { service } = props
    // ref, unlike serviceName, makes CloudFormation wait for the service.
    this.serviceName = typeof service === 'string' ? service : service.ref
    this.principalArn = stackhandResource(this, 'LightsailImagePullerRole', props, {
      ServiceName: this.serviceName,
      DeactivateOnDelete: props.deactivateOnDelete,
    }).getAttString('PrincipalArn')

    for (const defined of named(this.serviceName, SERVICE)) {
      requireLocal(this, defined, defined.getAtt('ContainerArn').toString())
      // Without this, every update of the service turns the role off.
      defined.addPropertyOverride('PrivateRegistryAccess.EcrImagePullerRole.IsActive', true)
    }
    if (props.deactivateOnDelete) {
      addConsentIfShared(this, this.serviceName, SERVICE)
    }
  }
}
