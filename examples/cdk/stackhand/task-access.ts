import { Aspects } from 'aws-cdk-lib'
import { BaseService, TaskDefinition } from 'aws-cdk-lib/aws-ecs'
import { CfnRole, IRole } from 'aws-cdk-lib/aws-iam'
import { IKey } from 'aws-cdk-lib/aws-kms'
import { Construct } from 'constructs'
import { StackhandProps, stackhandResource } from './provider'

export interface TaskAccessProps extends StackhandProps {
  readonly taskDefinition: TaskDefinition
  /** Keys that the provider cannot find out for itself, such as that of another account's secret. */
  readonly kmsKeys?: readonly IKey[]
  readonly pullThroughCachePrefixes?: readonly string[]
}

const OPT_IN_TAG = 'stackhand:task-access'

/**
 * Gives a task's roles the access that its definition needs.
 *
 * The roles must be tagged `stackhand:task-access=true`. This construct does not
 * tag them: removing it would remove the tag first, and so forbid its own Delete.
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

    const roles = [taskDefinition.obtainExecutionRole(), taskDefinition.taskRole]
    this.node.addValidation({
      validate: () => roles.filter(untagged).map((role) => `${role.node.path} has not opted in: add Tags.of(taskDefinition).add('${OPT_IN_TAG}', 'true')`),
    })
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

/** An imported role's tags cannot be seen here. The resource checks those when it is deployed. */
function untagged(role: IRole): boolean {
  const resource = role.node.defaultChild
  return CfnRole.isCfnRole(resource) && resource.tags.tagValues()[OPT_IN_TAG] !== 'true'
}
