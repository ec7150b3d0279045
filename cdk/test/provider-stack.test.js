// These need the provider/ folder that `make release` writes.
const assert = require('node:assert/strict')
const { spawnSync } = require('node:child_process')
const { test } = require('node:test')
const { App, Fn, NestedStack, Stack, Stage } = require('aws-cdk-lib')
const { Template } = require('aws-cdk-lib/assertions')
const { Role } = require('aws-cdk-lib/aws-iam')
const { ImagePullerRole, ProviderStack, ServiceAccountTrust } = require('..')
const { Parameters } = require('../provider/template.json')
const { HERE, stacks } = require('./apps')

const use = (stack, props) => new ImagePullerRole(stack, 'Role', { service: 'site', ...props })
const parametersOf = (template) => Object.keys(template.Parameters).filter((name) => name !== 'BootstrapVersion')

test('a stack depends on the provider of its name, stage and environment, whenever that is defined', () => {
  const [shop, parent, custom] = stacks('Shop', 'Parent', 'Custom')
  const app = shop.node.root
  const staged = new Stack(new Stage(app, 'Prod'), 'Shop', { env: HERE })
  ;[shop, new NestedStack(parent, 'Nested'), staged].forEach((stack) => use(stack))
  use(custom, { providerStackName: 'second' })
  new ProviderStack(app, 'Here', { env: HERE })
  new ProviderStack(app, 'Europe', { env: { ...HERE, region: 'eu-west-1' } })
  new ProviderStack(app, 'Second', { env: HERE, stackName: 'second' })
  app.synth()
  assert.deepEqual(
    [shop, parent, custom, staged].map((stack) => stack.dependencies.map((dependency) => dependency.node.id)),
    [['Here'], ['Here'], ['Second'], []],
  )
})

test('a setting that is left out stays a parameter, so that a deployed stack keeps its value', () => {
  const template = Template.fromStack(new ProviderStack(new App(), 'Provider')).toJSON()
  assert.deepEqual(parametersOf(template), Object.keys(Parameters).filter((name) => name !== 'Architecture'))
  assert.deepEqual(template.Resources.RepairFunction.Properties.Architectures, [Parameters.Architecture.Default])
})

test('every parameter has a prop, whose value is written in', () => {
  const provider = new ProviderStack(new App(), 'Provider', {
    repositoryPrefix: 'team/',
    servicePrefix: '',
    trustedAccounts: ['222222222222', '333333333333'],
    enableEcsTaskAccess: true,
    enableEksTrust: false,
    requiredPermissionsBoundary: 'arn:aws:iam::111111111111:policy/tasks',
    providerPermissionsBoundary: 'arn:aws:iam::111111111111:policy/provider',
    alarmTopicArn: 'arn:aws:sns:us-east-1:111111111111:alarms',
    logRetentionDays: 30,
  })
  const template = Template.fromStack(provider).toJSON()
  const text = JSON.stringify(template)
  assert.deepEqual(parametersOf(template), [])
  assert.doesNotMatch(text, new RegExp(`("Ref":"|\\$\\{)(${Object.keys(Parameters).join('|')})`))
  for (const value of ['repository/team/*', '"222222222222,333333333333"', 'policy/tasks', 'policy/provider', ':alarms', '"RetentionInDays":30']) {
    assert.ok(text.includes(value), `the template lacks ${value}`)
  }
})

test('synthesis prints no warning', () => {
  const app = `const { App, Duration, Stack } = require('aws-cdk-lib')
    const { ImagePullerRole, ProviderStack } = require('..')
    const app = new App()
    new ProviderStack(app, 'Provider', { enableEcsTaskAccess: true, enableEksTrust: true, logRetentionDays: 30 })
    new ImagePullerRole(new Stack(app, 'Site'), 'Role', { service: 'site', serviceTimeout: Duration.minutes(5) })
    app.synth().stacks.forEach((stack) => stack.messages.forEach((message) => console.log('WARNING', message.entry.data)))`
  const { status, stdout, stderr } = spawnSync(process.execPath, ['-e', app], { cwd: __dirname, encoding: 'utf8' })
  assert.equal(status, 0, stderr)
  assert.doesNotMatch(stdout + stderr, /WARNING/)
})

test('settings are held to the constraints of their parameters', () => {
  const refuses = (props, message) => assert.throws(() => new ProviderStack(new App(), 'Provider', props), message)
  refuses({ repositoryPrefix: 'team/*' }, /RepositoryPrefix .*no wildcard/)
  refuses({ logRetentionDays: 2 }, /LogRetentionDays must be one of 1, 3/)
  refuses({ alarmTopicArn: Fn.importValue('topic') }, /AlarmTopicArn must be known at synthesis/)
  refuses({ stackName: 's'.repeat(39) }, /room for 38/)
})

test('a construct that its provider would not serve is refused', () => {
  const [pod] = stacks('Pod')
  new ServiceAccountTrust(pod, 'Trust', { role: Role.fromRoleName(pod, 'Role', 'reader'), clusterName: 'main', namespace: 'a', serviceAccount: 'b' })
  use(new ProviderStack(pod.node.root, 'Provider'))
  assert.throws(() => Template.fromStack(pod), /set its enableEksTrust to true[^]*cannot import its own exports/)
})
