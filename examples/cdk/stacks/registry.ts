import { CfnOutput, RemovalPolicy, Stack } from 'aws-cdk-lib'
import { Repository } from 'aws-cdk-lib/aws-ecr'
import { Construct } from 'constructs'
import { AutoDeleteImages } from 'stackhand'

/** A repository that can be renamed or destroyed with images in it. */
export class RegistryStack extends Stack {
  readonly repository: Repository

  constructor(scope: Construct, id: string, repositoryName: string) {
    super(scope, id)
    this.repository = new Repository(this, 'Repository', { repositoryName, removalPolicy: RemovalPolicy.DESTROY })
    const autoDelete = new AutoDeleteImages(this, 'AutoDeleteImages', { repository: this.repository })
    new CfnOutput(this, 'OnStackDelete', { value: autoDelete.onStackDelete })
  }
}
