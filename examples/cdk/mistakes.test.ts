import assert from 'node:assert/strict'
import { test } from 'node:test'
import { App, RemovalPolicy, Stack } from 'aws-cdk-lib'
import { Match, Template } from 'aws-cdk-lib/assertions'
import { Repository } from 'aws-cdk-lib/aws-ecr'
import { ContainerImage, FargateTaskDefinition } from 'aws-cdk-lib/aws-ecs'
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam'
import { AutoDeleteImages, ImagePullerRole, LightsailDeployment, PullAccess, ServiceAccountTrust, TaskAccess } from './stackhand'
import { WorkerStack } from './stacks/worker'

for (const removalPolicy of [undefined, RemovalPolicy.RETAIN, RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE]) {
  test(`auto-delete refuses a repository whose removal policy is ${removalPolicy}`, () => {
    const stack = new Stack()
    new AutoDeleteImages(stack, 'AutoDelete', { repository: new Repository(stack, 'Repository', { removalPolicy }) })
    assert.throws(() => Template.fromStack(stack), /is retained/)
  })
}

test('auto-delete refuses a repository that is retained later on', () => {
  const stack = new Stack()
  const repository = new Repository(stack, 'Repository', { removalPolicy: RemovalPolicy.DESTROY })
  new AutoDeleteImages(stack, 'AutoDelete', { repository })
  repository.applyRemovalPolicy(RemovalPolicy.RETAIN)
  assert.throws(() => Template.fromStack(stack), /is retained/)
})

test("auto-delete refuses another stack's repository", () => {
  const app = new App()
  const repository = new Repository(new Stack(app, 'A'), 'Repository', { removalPolicy: RemovalPolicy.DESTROY })
  new AutoDeleteImages(new Stack(app, 'B'), 'AutoDelete', { repository })
  assert.throws(() => app.synth(), /is in another stack/)
})

test('a deployment refuses an image that its service may not pull', () => {
  const stack = new Stack()
  const pullerRole = new ImagePullerRole(stack, 'Ours', { service: 'ours' })
  const other = new ImagePullerRole(stack, 'Other', { service: 'other' })
  const access = new PullAccess(stack, 'Access', { repository: new Repository(stack, 'Repository'), principals: [other] })
  assert.throws(() => new LightsailDeployment(stack, 'Deployment', { pullerRole, containers: { web: { image: access.image('v1') } } }), /does not grant/)
})

test('a service waits for the access of its task', () => {
  const template = Template.fromStack(new WorkerStack(new App(), 'Worker', 'web'))
  const [access] = Object.keys(template.findResources('Custom::ECSTaskAccess'))
  template.hasResource('AWS::ECS::Service', { DependsOn: Match.arrayWith([access]) })
  template.resourcePropertiesCountIs('AWS::IAM::Role', { Tags: [{ Key: 'stackhand:task-access', Value: 'true' }] }, 2)
})

test('task access refuses roles that have not opted in', () => {
  const stack = new Stack()
  const taskDefinition = new FargateTaskDefinition(stack, 'Task')
  taskDefinition.addContainer('web', { image: ContainerImage.fromRegistry('nginx') })
  new TaskAccess(stack, 'Access', { taskDefinition })
  assert.throws(() => Template.fromStack(stack), /ExecutionRole has not opted in[^]*TaskRole has not opted in/)
})

test('trust refuses a role that the app defines', () => {
  const stack = new Stack()
  const role = new Role(stack, 'Role', { assumedBy: new AccountRootPrincipal() })
  assert.throws(() => new ServiceAccountTrust(stack, 'Trust', { role, clusterName: 'main', namespace: 'a', serviceAccount: 'b' }), /assumedBy/)
})
