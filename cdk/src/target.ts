// A target is what a construct acts on: a repository, a service, a role or a secret.

import { AspectPriority, Aspects, CfnResource, Reference, Stack, TagManager, Token, Tokenization } from 'aws-cdk-lib'
import { Construct, IConstruct } from 'constructs'

const MAX_TAG_VALUE = 256

/** Reports whether two accounts, or two regions, are both known and are not the same. */
export function differ(a: string, b: string): boolean {
  return !Token.isUnresolved(a) && !Token.isUnresolved(b) && a !== b
}

export function rootStack(stack: Stack): Stack {
  return stack.nestedStackParent ? rootStack(stack.nestedStackParent) : stack
}

/** Returns the resources of this app that a name or an ARN refers to. An imported one refers to none. */
export function referredTo(nameOrArn: string): CfnResource[] {
  return Tokenization.reverseString(nameOrArn)
    .tokens.filter(Reference.isReference)
    .map((reference) => reference.target)
    .filter(CfnResource.isCfnResource)
}

/**
 * Throws unless the target is in scope's account and region. The provider is
 * given only the target's name, so it would act on the local one of that name.
 */
export function requireLocal(scope: Construct, target: IConstruct, arn: string): void {
  // The ARN of a target that the app defines is one opaque token.
  const [region, account] = arn.startsWith('arn:') ? arn.split(':').slice(3) : [Stack.of(target).region, Stack.of(target).account]
  const stack = Stack.of(scope)
  for (const [part, theirs, ours] of [['account', account, stack.account], ['region', region, stack.region]]) {
    if (theirs === '' || theirs === ours || Token.isUnresolved(theirs)) {
      continue
    }
    const where = `${target.node.path} is in ${part} ${theirs}`
    throw new Error(
      Token.isUnresolved(ours)
        ? `${where}, but ${stack.node.path} may be deployed to any ${part}: give that stack an env, or import the target by name`
        : `${where}, but ${scope.node.path} works only in its own, ${ours}: move it to a stack in ${theirs}`,
    )
  }
}

/** Adds scope's stack to the names in the target's consent tag, and keeps those that are there. */
export function addConsent(scope: Construct, target: CfnResource, key: string): void {
  const tags = TagManager.of(target)!
  // A nested stack's name is not known until it is deployed, and its root's counts for it.
  const { stackName } = rootStack(Stack.of(scope))
  const extend = () => {
    const names = (tags.tagValues()[key] ?? '').split(' ').filter(Boolean)
    if (names.includes(stackName) || names.includes('@all')) {
      return
    }
    const value = [...names, stackName].join(' ')
    if (value.length > MAX_TAG_VALUE) {
      throw new Error(`the tag ${key} of ${target.node.path} has no room for ${stackName}, since a tag holds ${MAX_TAG_VALUE} characters: use shorter stack names, or set it to @all`)
    }
    tags.setTag(key, value, Number.MAX_SAFE_INTEGER)
  }
  // After the app's own Tags.of(), which would otherwise replace the value or be replaced by it.
  Aspects.of(target).add({ visit: extend }, { priority: AspectPriority.READONLY - 1 })
}

/** Like addConsent, for a target that its own stack may use with no tag. */
export function addConsentIfShared(scope: Construct, target: CfnResource, key: string): void {
  if (Stack.of(target) !== Stack.of(scope)) {
    addConsent(scope, target, key)
  }
}
