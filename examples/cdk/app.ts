import { App } from 'aws-cdk-lib'
import { ProviderStack } from 'stackhand'
import { PodStack } from './stacks/pod.js'
import { RegistryStack } from './stacks/registry.js'
import { SiteStack } from './stacks/site.js'
import { WorkerStack } from './stacks/worker.js'

const app = new App()
const repositoryName: string = app.node.tryGetContext('repositoryName') ?? 'web'

// Worker and Pod need the two resource types that write to IAM, which are off by default.
new ProviderStack(app, 'Stackhand', { enableEcsTaskAccess: true, enableEksTrust: true })

const registry = new RegistryStack(app, 'Registry', repositoryName)
new SiteStack(app, 'Site', registry.repository)
new WorkerStack(app, 'Worker', repositoryName)
new PodStack(app, 'Pod')
