const assert = require('node:assert/strict')
const { test } = require('node:test')
const { App, RemovalPolicy, SecretValue, Stack, Tags } = require('aws-cdk-lib')
const { Template } = require('aws-cdk-lib/assertions')
const { Repository } = require('aws-cdk-lib/aws-ecr')
const { AccountRootPrincipal, Role, ServicePrincipal } = require('aws-cdk-lib/aws-iam')
const { Secret } = require('aws-cdk-lib/aws-secretsmanager')
const { AutoDeleteImages, ImagePullerRole, LightsailDeployment, PullAccess, ServiceAccountTrust, TaskAccess } = require('..')
const { HERE, deployment, service, stacks, task } = require('./apps')

const refuses = (stack, message) => assert.throws(() => Template.fromStack(stack), message)

function autoDeleted(stack, props) {
  const repository = new Repository(stack, 'Repository', { removalPolicy: RemovalPolicy.DESTROY, ...props })
  new AutoDeleteImages(stack, 'AutoDelete', { repository })
  return repository
}

for (const removalPolicy of [undefined, RemovalPolicy.RETAIN, RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE]) {
  test(`auto-delete refuses a repository whose removal policy is ${removalPolicy}`, () => {
    const stack = new Stack()
    autoDeleted(stack, { removalPolicy })
    refuses(stack, /is retained/)
  })
}

test('auto-delete refuses a repository that is retained later on', () => {
  const stack = new Stack()
  autoDeleted(stack).applyRemovalPolicy(RemovalPolicy.RETAIN)
  refuses(stack, /is retained/)
})

test("auto-delete refuses another stack's repository", () => {
  const [a, b] = stacks('A', 'B')
  new AutoDeleteImages(b, 'AutoDelete', { repository: new Repository(a, 'Repository', { removalPolicy: RemovalPolicy.DESTROY }) })
  refuses(b, /is in another stack/)
})

test("auto-delete refuses CDK's own, and its tag wherever that is set", () => {
  const tag = 'aws-cdk:auto-delete-images'
  const own = new Stack()
  autoDeleted(own, { autoDeleteImages: true })
  refuses(own, /still has CDK's autoDeleteImages/)

  const onRepository = new Stack()
  Tags.of(autoDeleted(onRepository)).add(tag, 'true')
  refuses(onRepository, /Repository\/Resource has the tag/)

  const onStack = new Stack(new App({ context: { '@aws-cdk/core:explicitStackTags': true } }), 'Shop', { tags: { [tag]: 'true' } })
  autoDeleted(onStack)
  refuses(onStack, /Shop has the tag/)
})

const repositoryUsers = {
  AutoDeleteImages: (stack, repository) => new AutoDeleteImages(stack, 'Use', { repository }),
  PullAccess: (stack, repository) => new PullAccess(stack, 'Use', { repository, principals: [Role.fromRoleName(stack, 'Role', 'puller')] }),
}
for (const [name, use] of Object.entries(repositoryUsers)) {
  test(`${name} takes a repository only in its own account and region`, () => {
    const arn = (place) => `arn:aws:ecr:${place}:repository/web`
    const imported = (env, place) => {
      const stack = new Stack(new App(), 'Shop', { env })
      return use(stack, Repository.fromRepositoryArn(stack, 'Repository', arn(place)))
    }
    imported(HERE, 'us-east-1:111111111111')
    assert.throws(() => imported(HERE, 'us-east-1:222222222222'), /is in account 222222222222/)
    assert.throws(() => imported(HERE, 'eu-west-1:111111111111'), /is in region eu-west-1/)
    assert.throws(() => imported(undefined, 'us-east-1:111111111111'), /give that stack an env/)

    const [stack] = stacks('Shop')
    const byAttributes = Repository.fromRepositoryAttributes(stack, 'Repository', { repositoryName: 'web', repositoryArn: arn('eu-west-1:111111111111') })
    assert.throws(() => use(stack, byAttributes), /is in region eu-west-1/)

    const [local] = stacks('Local')
    const europe = new Stack(local.node.root, 'Europe', { env: { ...HERE, region: 'eu-west-1' } })
    assert.throws(() => use(local, new Repository(europe, 'Repository', { repositoryName: 'web' })), /is in region eu-west-1/)
  })
}

test('a deployment refuses an image that its service may not pull', () => {
  const stack = new Stack()
  const pullerRole = new ImagePullerRole(stack, 'Ours', { service: 'ours' })
  const other = new ImagePullerRole(stack, 'Other', { service: 'other' })
  const access = new PullAccess(stack, 'Access', { repository: new Repository(stack, 'Repository'), principals: [other] })
  assert.throws(() => new LightsailDeployment(stack, 'Deployment', { pullerRole, containers: { web: { image: access.image('v1') } } }), /does not grant/)
})

test('a deployment refuses an endpoint on a container that it lacks', () => {
  assert.throws(() => deployment(new Stack(), 'site', {}, { publicEndpoint: { containerName: 'wbe', containerPort: 80 } }), /no container "wbe".*choose from web/)
})

test('a deployment refuses a service that has its own', () => {
  const stack = new Stack()
  deployment(stack, service(stack, { containerServiceDeployment: { containers: [{ containerName: 'web', image: 'nginx' }] } }))
  refuses(stack, /still has its own containerServiceDeployment/)
})

const secretReferences = {
  'a secret of the app': (stack) => ({ environment: { KEY: new Secret(stack, 'Secret').secretValue.unsafeUnwrap() } }),
  'a secure parameter inside other text': () => ({ environment: { KEY: `key=${SecretValue.ssmSecure('key').unsafeUnwrap()}` } }),
  'a secret in the command': () => ({ command: ['serve', '{{resolve:secretsmanager:key}}'] }),
}
for (const [name, container] of Object.entries(secretReferences)) {
  test(`a deployment refuses a reference to ${name}`, () => {
    const stack = new Stack()
    deployment(stack, 'site', container(stack))
    refuses(stack, /container "web" refers to a secret in (KEY|its command).*pass it in secrets/)
  })
}

test('task access refuses roles that have not opted in, with advice that works', () => {
  const build = (tagged) => {
    const [stack] = stacks('Shop')
    const role = new Role(stack, 'Mine', { assumedBy: new ServicePrincipal('ecs-tasks.amazonaws.com') })
    const taskDefinition = task(stack, { executionRole: role.withoutPolicyUpdates() })
    new TaskAccess(stack, 'Access', { taskDefinition })
    if (tagged) {
      Tags.of(role).add('stackhand:task-access', 'true')
      Tags.of(taskDefinition).add('stackhand:task-access', 'true')
    }
    return stack
  }
  refuses(build(false), /Shop\/Mine has not opted in: add Tags.of\(role\)[^]*Shop\/Task\/TaskRole has not opted in: add Tags.of\(taskDefinition\)/)
  Template.fromStack(build(true)).resourceCountIs('Custom::ECSTaskAccess', 1)
})

test('trust refuses a role that the app defines, or that is in another account', () => {
  const [stack] = stacks('Shop')
  const trust = (id, role) => new ServiceAccountTrust(stack, id, { role, clusterName: 'main', namespace: 'a', serviceAccount: 'b' })
  const role = new Role(stack, 'Role', { assumedBy: new AccountRootPrincipal() })
  assert.throws(() => trust('Defined', role), /assumedBy/)
  assert.throws(() => trust('Wrapped', role.withoutPolicyUpdates()), /assumedBy/)
  assert.throws(() => trust('Foreign', Role.fromRoleArn(stack, 'Theirs', 'arn:aws:iam::222222222222:role/reader')), /is in account 222222222222/)
  trust('Local', Role.fromRoleArn(stack, 'Ours', 'arn:aws:iam::111111111111:role/reader'))
})
