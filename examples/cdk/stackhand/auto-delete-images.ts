import { CfnDeletionPolicy, Stack } from 'aws-cdk-lib'
import { CfnRepository, IRepository } from 'aws-cdk-lib/aws-ecr'
import { Construct } from 'constructs'
import { StackhandProps, stackhandResource } from './provider'

export interface AutoDeleteImagesProps extends StackhandProps {
  /**
   * A repository in this stack with `removalPolicy: RemovalPolicy.DESTROY`, or
   * an imported one that is tagged `stackhand:auto-delete-images=<stack name>`.
   */
  readonly repository: IRepository
}

/** Empties a repository when, and only when, its stack deletes it. */
export class AutoDeleteImages extends Construct {
  /** `delete`, `keep` or `unknown`. */
  readonly onStackDelete: string

  constructor(scope: Construct, id: string, props: AutoDeleteImagesProps) {
    super(scope, id)
    const resource = stackhandResource(this, 'ECRAutoDeleteImages', props, { RepositoryName: props.repository.repositoryName })
    this.onStackDelete = resource.getAttString('OnStackDelete')

    const repository = props.repository.node.defaultChild
    if (CfnRepository.isCfnRepository(repository)) {
      resource.node.addDependency(repository)
      // At synthesis, since applyRemovalPolicy or an aspect may yet change the policy.
      this.node.addValidation({ validate: () => problems(this, repository) })
    }
  }
}

function problems(scope: Construct, repository: CfnRepository): string[] {
  if (Stack.of(repository) !== Stack.of(scope)) {
    return [`${repository.node.path} is in another stack: put AutoDeleteImages beside it`]
  }
  const { deletionPolicy, updateReplacePolicy } = repository.cfnOptions
  const retains = [CfnDeletionPolicy.RETAIN, CfnDeletionPolicy.RETAIN_EXCEPT_ON_CREATE]
  if (retains.some((policy) => policy === deletionPolicy || policy === updateReplacePolicy)) {
    return [`${repository.node.path} is retained, so its images would never be deleted: set removalPolicy to RemovalPolicy.DESTROY, or remove AutoDeleteImages`]
  }
  return []
}
