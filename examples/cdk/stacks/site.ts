import { CfnOutput, Stack } from 'aws-cdk-lib'
import { IRepository } from 'aws-cdk-lib/aws-ecr'
import * as ecs from 'aws-cdk-lib/aws-ecs'
import { CfnContainer } from 'aws-cdk-lib/aws-lightsail'
import { Secret } from 'aws-cdk-lib/aws-secretsmanager'
import { Construct } from 'constructs'
import { ImagePullerRole, LightsailDeployment, PullAccess } from 'stackhand'

/** A Lightsail service that runs the tag v1 of another stack's repository, with a secret. */
export class SiteStack extends Stack {
  constructor(scope: Construct, id: string, repository: IRepository) {
    super(scope, id)
    const service = new CfnContainer(this, 'Service', { serviceName: 'site', power: 'nano', scale: 1 })
    const sessionKey = new Secret(this, 'SessionKey')

    const pullerRole = new ImagePullerRole(this, 'PullerRole', { service })
    const access = new PullAccess(this, 'PullAccess', { repository, principals: [pullerRole] })
    const deployment = new LightsailDeployment(this, 'Deployment', {
      pullerRole,
      containers: {
        web: {
          image: access.image('v1'),
          environment: { STAGE: 'dev' },
          secrets: { SESSION_KEY: ecs.Secret.fromSecretsManager(sessionKey) },
          ports: { 80: 'HTTP' },
        },
      },
      publicEndpoint: { containerName: 'web', containerPort: 80, healthCheck: { path: '/' } },
    })
    new CfnOutput(this, 'Url', { value: deployment.url })
  }
}
