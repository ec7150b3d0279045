import { App } from 'aws-cdk-lib'
import { PodStack } from './stacks/pod'
import { RegistryStack } from './stacks/registry'
import { SiteStack } from './stacks/site'
import { WorkerStack } from './stacks/worker'

const app = new App()
const repositoryName: string = app.node.tryGetContext('repositoryName') ?? 'web'

new RegistryStack(app, 'Registry', repositoryName)
new SiteStack(app, 'Site', repositoryName)
new WorkerStack(app, 'Worker', repositoryName)
new PodStack(app, 'Pod')
