// What the constructs add to resources other than their own.
const assert = require('node:assert/strict')
const { test } = require('node:test')
const { App, NestedStack, Stack, Stage, Tags } = require('aws-cdk-lib')
const { Match, Template } = require('aws-cdk-lib/assertions')
const { Repository } = require('aws-cdk-lib/aws-ecr')
const ecs = require('aws-cdk-lib/aws-ecs')
const { Role } = require('aws-cdk-lib/aws-iam')
const { Secret } = require('aws-cdk-lib/aws-secretsmanager')
const { StringParameter } = require('aws-cdk-lib/aws-ssm')
const { ImagePullerRole, PullAccess, TaskAccess } = require('..')
const { deployment, properties, service, stacks, task } = require('./apps')

const pull = (stack, repository) => new PullAccess(stack, 'Pull', { repository, principals: [Role.fromRoleName(stack, 'Role', 'puller')] })
const tag = (Key, Value) => [{ Key, Value }]

test("pull access adds each other stack to the repository's tag, after the names that are there", () => {
  const [registry, a, b] = stacks('Registry', 'A', 'B')
  const repository = new Repository(registry, 'Repository')
  for (const stack of [registry, a, new NestedStack(a, 'Nested'), new NestedStack(b, 'Nested')]) {
    pull(stack, repository)
  }
  Tags.of(repository).add('stackhand:pull-access', 'Outside')
  assert.deepEqual(properties(registry, 'AWS::ECR::Repository').Tags, tag('stackhand:pull-access', 'Outside A B'))
})

test('a tag that already lets in every stack is left alone', () => {
  const [registry, a] = stacks('Registry', 'A')
  const repository = new Repository(registry, 'Repository')
  Tags.of(repository).add('stackhand:pull-access', '@all')
  pull(a, repository)
  assert.deepEqual(properties(registry, 'AWS::ECR::Repository').Tags, tag('stackhand:pull-access', '@all'))
})

test('a tag that would be too long is refused', () => {
  const [registry, ...users] = stacks('Registry', ...['A', 'B', 'C'].map((letter) => letter.repeat(100)))
  const repository = new Repository(registry, 'Repository')
  users.forEach((stack) => pull(stack, repository))
  assert.throws(() => Template.fromStack(registry), /has no room for C/)
})

test("a service keeps its puller role on, and needs no tag for its own stack's deployment", () => {
  const [site] = stacks('Site')
  deployment(site, service(site))
  const { PrivateRegistryAccess, Tags: tags } = properties(site, 'AWS::Lightsail::Container')
  assert.deepEqual([PrivateRegistryAccess, tags], [{ EcrImagePullerRole: { IsActive: true } }, undefined])
})

test('a service is tagged for the stacks that deploy to it or may turn its role off', () => {
  const [base, deploys, deactivates, activates] = stacks('Base', 'Deploys', 'Deactivates', 'Activates')
  const shared = service(base)
  deployment(deploys, shared)
  new ImagePullerRole(deactivates, 'Role', { service: shared, deactivateOnDelete: true })
  new ImagePullerRole(activates, 'Role', { service: shared })
  assert.deepEqual(properties(base, 'AWS::Lightsail::Container').Tags, tag('stackhand:deploy', 'Deploys Deactivates'))
})

test('secrets and parameters are tagged, in any stack of the app', () => {
  const [data, site] = stacks('Data', 'Site')
  const database = { asSecretAttachmentTarget: () => ({ targetId: 'db', targetType: 'AWS::RDS::DBInstance' }) }
  const outside = 'arn:aws:secretsmanager:us-east-1:111111111111:secret:outside-AbCdEf'
  deployment(site, 'site', {
    secrets: {
      OUTSIDE: ecs.Secret.fromSecretsManager(Secret.fromSecretCompleteArn(site, 'Outside', outside), 'key'),
      OWN: ecs.Secret.fromSecretsManager(new Secret(site, 'Own')),
      DATABASE: ecs.Secret.fromSecretsManager(new Secret(data, 'Database').attach(database), 'password'),
      FLAG: ecs.Secret.fromSsmParameter(new StringParameter(data, 'Flag', { stringValue: 'on' })),
    },
  })
  assert.deepEqual(properties(site, 'Custom::LightsailDeployment').Containers[0].Secrets[0], { Variable: 'OUTSIDE', ValueFrom: `${outside}:key::` })
  assert.deepEqual(properties(site, 'AWS::SecretsManager::Secret').Tags, tag('stackhand:deploy', 'Site'))
  assert.deepEqual(properties(data, 'AWS::SecretsManager::Secret').Tags, tag('stackhand:deploy', 'Site'))
  assert.deepEqual(properties(data, 'AWS::SSM::Parameter').Tags, { 'stackhand:deploy': 'Site' })
})

for (const [place, scope] of Object.entries({ app: () => new App(), stage: () => new Stage(new App(), 'Prod') })) {
  test(`an ECS service directly in the ${place} waits for the access of its task, which it names by Ref`, () => {
    const stack = new Stack(scope(), 'Worker')
    const taskDefinition = task(stack)
    Tags.of(taskDefinition).add('stackhand:task-access', 'true')
    new TaskAccess(stack, 'Access', { taskDefinition })
    new ecs.FargateService(stack, 'Service', { cluster: new ecs.Cluster(stack, 'Cluster'), taskDefinition })
    Template.fromStack(stack).hasResource('AWS::ECS::Service', {
      DependsOn: Match.arrayWith(['Access']),
      Properties: { TaskDefinition: { Ref: Match.stringLikeRegexp('^Task') } },
    })
  })
}
