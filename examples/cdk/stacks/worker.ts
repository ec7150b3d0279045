import { Stack, Tags } from 'aws-cdk-lib'
import { SubnetType, Vpc } from 'aws-cdk-lib/aws-ec2'
import { Cluster, ContainerImage, FargateService, FargateTaskDefinition } from 'aws-cdk-lib/aws-ecs'
import { FileSystem } from 'aws-cdk-lib/aws-efs'
import { AnyPrincipal, Effect, PolicyDocument, PolicyStatement } from 'aws-cdk-lib/aws-iam'
import { Construct } from 'constructs'
import { TaskAccess } from 'stackhand'

/** A Fargate service with an image URI and an EFS access point, neither of which CDK grants. */
export class WorkerStack extends Stack {
  constructor(scope: Construct, id: string, repositoryName: string) {
    super(scope, id)
    const vpc = new Vpc(this, 'Vpc', { maxAzs: 2, subnetConfiguration: [{ name: 'public', subnetType: SubnetType.PUBLIC }] })
    // With no policy, a file system lets in any client that reaches it. With one, IAM decides.
    const requireTls = new PolicyStatement({
      effect: Effect.DENY,
      principals: [new AnyPrincipal()],
      actions: ['elasticfilesystem:Client*'],
      conditions: { Bool: { 'aws:SecureTransport': 'false' } },
    })
    const files = new FileSystem(this, 'Files', { vpc, fileSystemPolicy: new PolicyDocument({ statements: [requireTls] }) })
    const owner = { uid: '1000', gid: '1000' }
    const accessPoint = files.addAccessPoint('Data', {
      path: '/data',
      posixUser: owner,
      createAcl: { ownerUid: owner.uid, ownerGid: owner.gid, permissions: '750' },
    })

    const taskDefinition = new FargateTaskDefinition(this, 'Task')
    taskDefinition.addVolume({
      name: 'data',
      efsVolumeConfiguration: {
        fileSystemId: files.fileSystemId,
        transitEncryption: 'ENABLED',
        authorizationConfig: { accessPointId: accessPoint.accessPointId, iam: 'ENABLED' },
      },
    })
    taskDefinition
      .addContainer('worker', { image: ContainerImage.fromRegistry(`${this.account}.dkr.ecr.${this.region}.${this.urlSuffix}/${repositoryName}:v1`) })
      .addMountPoints({ sourceVolume: 'data', containerPath: '/data', readOnly: false })
    Tags.of(taskDefinition).add('stackhand:task-access', 'true') // reaches both of its roles
    new TaskAccess(this, 'TaskAccess', { taskDefinition })

    const service = new FargateService(this, 'Service', {
      cluster: new Cluster(this, 'Cluster', { vpc }),
      taskDefinition,
      assignPublicIp: true,
      circuitBreaker: { rollback: true },
      minHealthyPercent: 100,
    })
    files.connections.allowDefaultPortFrom(service)
    service.node.defaultChild?.node.addDependency(files.mountTargetsAvailable)
  }
}
