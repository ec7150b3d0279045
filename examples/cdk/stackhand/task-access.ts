import { Aspects, Tags } from 'aws-cdk-lib'
import { BaseService, TaskDefinition } from 'aws-cdk-lib/aws-ecs'
import { IKey } from 'aws-cdk-lib/aws-kms'
import { Construct } from 'constructs'
import { StackhandProps, stackhandResource } from './provider'

export interface TaskAccessProps extends StackhandProps {
  readonly taskDefinition: TaskDefinition
  /** Keys that the provider cannot find out for itself, such as that of another account's secret. */
  readonly kmsKeys?: readonly IKey[]
  readonly pullThroughCachePrefixes?: readonly string[]
}

/**
 * Gives a task's roles the access that its definition needs. It tags the roles
 * that this app creates; tag an imported one `stackhand:task-access=true` yourself.
 */
export class TaskAccess extends Construct {
  /** Resolves only once the access is in place. */
  readonly taskDefinitionArn: string
  readonly warnings: string

  constructor(scope: Construct, id: string, props: TaskAccessProps) {
    super(scope, id)
    const { taskDefinition } = props
    const resource = stackhandResource(this, 'ECSTaskAccess', props, {
      TaskDefinitionArn: taskDefinition.taskDefinitionArn,
      KmsKeyArns: props.kmsKeys?.map((key) => key.keyArn),
      PullThroughCachePrefixes: props.pullThroughCachePrefixes,
    })
    this.taskDefinitionArn = resource.getAttString('TaskDefinitionArn')
    this.warnings = resource.getAttString('Warnings')

    for (const role of [taskDefinition.obtainExecutionRole(), taskDefinition.taskRole]) {
      Tags.of(role).add('stackhand:task-access', 'true')
    }
    // Every service in the app that runs the task waits for its access, whenever it is defined.
    Aspects.of(this.node.root).add({
      visit: (construct) => {
        if (construct instanceof BaseService && construct.taskDefinition === taskDefinition) {
          construct.node.defaultChild?.node.addDependency(this)
        }
      },
    })
  }
}
