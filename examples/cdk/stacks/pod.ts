import { CfnOutput, Stack } from 'aws-cdk-lib'
import { Role } from 'aws-cdk-lib/aws-iam'
import { Construct } from 'constructs'
import { ServiceAccountTrust } from 'stackhand'

/** Lets two service accounts assume a role that another team owns. */
export class PodStack extends Stack {
  constructor(scope: Construct, id: string) {
    super(scope, id)
    const trust = new ServiceAccountTrust(this, 'Trust', {
      role: Role.fromRoleName(this, 'Role', 'reports-reader'),
      clusterName: 'main',
      namespace: 'reports',
      serviceAccount: ['exporter', 'archiver'],
    })
    new CfnOutput(this, 'RoleArn', { value: trust.roleArn })
  }
}
