const assert = require('node:assert/strict')
const { test } = require('node:test')
const { Duration, RemovalPolicy, Stack, Tags } = require('aws-cdk-lib')
const { Template } = require('aws-cdk-lib/assertions')
const { Repository } = require('aws-cdk-lib/aws-ecr')
const { Role } = require('aws-cdk-lib/aws-iam')
const { Key } = require('aws-cdk-lib/aws-kms')
const { AutoDeleteImages, ImagePullerRole, LightsailDeployment, PullAccess, ServiceAccountTrust, TaskAccess } = require('..')
const { service, task } = require('./apps')

// resources-0.1.0.json is what this stack gave with the files that users copied from release 0.1.0.
test('moving from the copied constructs to the package replaces nothing', () => {
  const stack = new Stack()
  const repository = new Repository(stack, 'Repository', { removalPolicy: RemovalPolicy.DESTROY })
  new AutoDeleteImages(stack, 'AutoDelete', { repository, providerStackName: 'tools', revision: '2', serviceTimeout: Duration.minutes(5) })

  const role = Role.fromRoleName(stack, 'Role', 'reader')
  const pullerRole = new ImagePullerRole(stack, 'PullerRole', { service: service(stack), deactivateOnDelete: true })
  const access = new PullAccess(stack, 'PullAccess', { repository, principals: [pullerRole, role] })
  new LightsailDeployment(stack, 'Deployment', {
    pullerRole,
    containers: {
      web: { image: access.image('v1'), command: ['serve'], environment: { STAGE: 'dev' }, ports: { 80: 'HTTP' } },
      cache: { image: { publicImage: 'redis' } },
    },
    publicEndpoint: { containerName: 'web', containerPort: 80, healthCheck: { path: '/up', intervalSeconds: 10 } },
  })

  const taskDefinition = task(stack)
  Tags.of(taskDefinition).add('stackhand:task-access', 'true')
  const key = Key.fromKeyArn(stack, 'Key', 'arn:aws:kms:us-east-1:222222222222:key/shared')
  new TaskAccess(stack, 'TaskAccess', { taskDefinition, kmsKeys: [key], pullThroughCachePrefixes: ['docker-hub'] })
  new ServiceAccountTrust(stack, 'Trust', { role, clusterName: 'main', namespace: 'a', serviceAccount: 'b', mode: 'IRSA', createOidcProvider: true })

  const { Resources } = Template.fromStack(stack).toJSON()
  // The one change, which is made in place.
  delete Resources.Service.Properties.PrivateRegistryAccess
  assert.deepEqual(Resources, require('./resources-0.1.0.json'))
})
