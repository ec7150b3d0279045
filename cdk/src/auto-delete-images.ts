import { CfnDeletionPolicy, Stack, TagManager } from 'aws-cdk-lib'
import { CfnRepository, IRepository } from 'aws-cdk-lib/aws-ecr'
import { Construct, IConstruct } from 'constructs'
import { StackhandProps, stackhandResource } from './resource'
import { requireLocal } from './target'

/** CDK's own handler empties a repository that has this tag. */
const CDK_TAG = 'aws-cdk:auto-delete-images'

export interface AutoDeleteImagesProps extends StackhandProps {
  /**
   * A repository in this stack with `removalPolicy: RemovalPolicy.DESTROY`, or
   * an imported one that is tagged `stackhand:auto-delete-images=<stack name>`.
   */
  readonly repository: IRepository
}

/** Empties a repository when, and only when, its stack deletes it. */
export class AutoDeleteImages extends Construct {
  /** What deleting the stack would do to the images: `delete`, `keep` or `unknown`. */
  readonly onStackDelete: string

  constructor(scope: Construct, id: string, props: AutoDeleteImagesProps) {
    super(scope, id)
    requireLocal(this, props.repository, props.repository.repositoryArn)
    const resource = stackhandResource(this, 'ECRAutoDeleteImages', props, { RepositoryName: props.repository.repositoryName })
    this.onStackDelete = resource.getAttString('OnStackDelete')

    const repository = props.repository.node.defaultChild
    if (CfnRepository.isCfnRepository(repository)) {
      resource.node.addDependency(repository)
      // At synthesis, since applyRemovalPolicy or an aspect may yet change the policy or the tags.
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
  if (repository.node.scope?.node.tryFindChild('AutoDeleteImagesCustomResource')) {
    return [`${repository.node.path} still has CDK's autoDeleteImages, whose handler can empty a repository that stays: remove that prop`]
  }
  const tagged = repository.node.scopes.find(hasCdkTag)
  if (tagged) {
    return [`${tagged.node.path} has the tag ${CDK_TAG}, with which CDK's handler empties the repository as it leaves the stack: remove the tag`]
  }
  return []
}

/** A stack counts too, since CloudFormation copies its tags to its resources. */
function hasCdkTag(construct: IConstruct): boolean {
  return TagManager.of(construct)?.tagValues()[CDK_TAG] !== undefined
}
