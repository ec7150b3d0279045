import { CfnOutput, Stack } from 'aws-cdk-lib'
import { Repository } from 'aws-cdk-lib/aws-ecr'
import { CfnContainer } from 'aws-cdk-lib/aws-lightsail'
import { Construct } from 'constructs'
import { ImagePullerRole, LightsailDeployment, PullAccess } from '../stackhand'

/** A Lightsail service that runs the tag v1 of an existing repository. */
export class SiteStack extends Stack {
  constructor(scope: Construct, id: string, repositoryName: string) {
    super(scope, id)
    const repository = Repository.fromRepositoryName(this, 'Repository', repositoryName)
    const service = new CfnContainer(this, 'Service', { serviceName: 'site', power: 'nano', scale: 1 })

    const pullerRole = new ImagePullerRole(this, 'PullerRole', { service })
    const access = new PullAccess(this, 'PullAccess', { repository, principals: [pullerRole] })
    const deployment = new LightsailDeployment(this, 'Deployment', {
      pullerRole,
      containers: { web: { image: access.image('v1'), environment: { STAGE: 'dev' }, ports: { 80: 'HTTP' } } },
      publicEndpoint: { containerName: 'web', containerPort: 80, healthCheck: { path: '/' } },
    })
    new CfnOutput(this, 'Url', { value: deployment.url })
  }
}
