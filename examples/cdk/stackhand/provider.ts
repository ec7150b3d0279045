import { CustomResource, Duration, Fn } from 'aws-cdk-lib'
import { Construct } from 'constructs'

/** What every stackhand construct takes. */
export interface StackhandProps {
  /** The provider stack's name. Defaults to `stackhand`. It cannot change once deployed. */
  readonly providerStackName?: string
  /** Free text. Changing it makes the resource do its work again. */
  readonly revision?: string
  /** How long CloudFormation waits for an answer. Defaults to an hour. */
  readonly serviceTimeout?: Duration
}

/** Adds a `Custom::<type>` to scope, served by the provider's export for that type. */
export function stackhandResource(scope: Construct, type: string, props: StackhandProps, properties: object): CustomResource {
  return new CustomResource(scope, 'Default', {
    resourceType: `Custom::${type}`,
    serviceToken: Fn.importValue(`${props.providerStackName ?? 'stackhand'}-${type}`),
    serviceTimeout: props.serviceTimeout,
    properties: { ...properties, Revision: props.revision },
  })
}
