// A consent tag lists the stacks that may use a target which they do not own.

import { Aspects, CfnResource, ITaggable, Stack, Stage, Token } from 'aws-cdk-lib'
import { Construct } from 'constructs'
import { REPOSITORY, SERVICE, definitionsOf, rootStack } from './target'

export const DEPLOY_TAG = 'stackhand:deploy'
const PULL_ACCESS_TAG = 'stackhand:pull-access'

const MAX_TAG_VALUE = 256

/** Returns the value of a stack tag, which CloudFormation copies to each resource that has no such tag of its own. */
export function stackTag(stack: Stack, key: string): string | undefined {
  return stack.tags.tagValues()[key] ?? (stack.nestedStackParent && stackTag(stack.nestedStackParent, key))
}

/** Adds scope's stack to the names in the target's consent tag, and keeps those that are there. */
export function addConsent(scope: Construct, target: CfnResource, key: string): void {
  const { tags } = target as CfnResource & ITaggable
  // A nested stack's name is not known until it is deployed, and its root's counts for it.
  const consumer = rootStack(Stack.of(scope))
  const extend = () => {
    const names = (tags.tagValues()[key] ?? stackTag(target.stack, key) ?? '').split(' ').filter(Boolean)
    if (names.includes(consumer.stackName) || names.includes('@all')) {
      return
    }
    const value = [...names, consumer.stackName].join(' ')
    if (value.length > MAX_TAG_VALUE) {
      throw new Error(`the tag ${key} of ${target.node.path} has no room for ${consumer.stackName}, since a tag holds ${MAX_TAG_VALUE} characters: use shorter stack names, or set it to @all`)
    }
    tags.setTag(key, value, Number.MAX_SAFE_INTEGER)
  }
  // This must run after the app's own Tags.of(). In every CDK version, a child's aspects run after its parent's.
  Aspects.of(new Construct(target, `StackhandConsent${target.node.children.length}`)).add({ visit: extend })
}

/** Has a target's tag deployed before scope. CDK orders two stacks by itself only if their envs are written alike. */
export function deployFirst(scope: Construct, target: CfnResource): void {
  if (rootStack(target.stack) !== rootStack(Stack.of(scope)) && Stage.of(target) === Stage.of(scope)) {
    scope.node.addDependency(target)
  }
}

/** Tags the repository or service of that name, if another stack of the app defines it. Its own stack needs no tag. */
export function addConsentIfShared(scope: Construct, name: string, type: typeof REPOSITORY | typeof SERVICE): void {
  for (const target of definitionsOf(scope, name, type).filter(({ stack }) => stack !== Stack.of(scope))) {
    addConsent(scope, target, type === REPOSITORY ? PULL_ACCESS_TAG : DEPLOY_TAG)
    // A name that is written out keeps the stacks apart: `cdk deploy` of one must not start to deploy the other.
    if (Token.isUnresolved(name)) {
      deployFirst(scope, target)
    }
  }
}
