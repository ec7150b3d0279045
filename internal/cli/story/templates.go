package story

import (
	"fmt"
	"strings"

	"stackhand/internal/cfn/consent"
)

// A template is made of the parts in this file. Each is one or more resources, in YAML.

func template(parts ...string) string { return "Resources:" + strings.Join(parts, "") + "\n" }

// custom starts one of the provider's resources. The short timeout bounds the wait for a broken provider.
func (s *Story) custom(logicalID, resourceType string, timeoutSeconds int) string {
	return fmt.Sprintf(`
  %s:
    Type: Custom::%s
    Properties:
      ServiceToken: !ImportValue %s
      ServiceTimeout: %d`, logicalID, resourceType, s.export(resourceType), timeoutSeconds)
}

// emptiedRepository is a repository with both policies set to policy, and its Custom::ECRAutoDeleteImages.
func (s *Story) emptiedRepository(logicalID, name, policy string) string {
	return fmt.Sprintf(`
  %[1]s:
    Type: AWS::ECR::Repository
    DeletionPolicy: %[3]s
    UpdateReplacePolicy: %[3]s
    Properties:
      RepositoryName: %[2]q`, logicalID, name, policy) +
		s.custom(logicalID+"AutoDelete", "ECRAutoDeleteImages", 600) + `
      RepositoryName: !Ref ` + logicalID
}

// blocker is a repository that nothing empties. While it holds an image, what it depends on cannot be deleted.
func blocker(name, dependsOn string) string {
	return fmt.Sprintf(`
  Blocker:
    Type: AWS::ECR::Repository
    DependsOn: %s
    Properties:
      RepositoryName: %q`, dependsOn, name)
}

const gateID = "Gate"

// gate holds an update until the story signals it to fail. That gives time to look, and to push images.
func gate(dependsOn string) string {
	return fmt.Sprintf(`
  %s:
    Type: AWS::CloudFormation::WaitCondition
    DependsOn: %s
    CreationPolicy:
      ResourceSignal: {Count: 1, Timeout: PT15M}`, gateID, dependsOn)
}

// sharedRepository has a policy statement of its owner's, and lets the stack named guest grant pull access.
func (s *Story) sharedRepository(name, sid, guest string) string {
	return fmt.Sprintf(`
  Repository:
    Type: AWS::ECR::Repository
    Properties:
      RepositoryName: %q
      EmptyOnDelete: true
      Tags: [{Key: %q, Value: %q}]
      RepositoryPolicyText:
        Version: "2012-10-17"
        Statement: [{Sid: %s, Effect: Allow, Principal: {AWS: %q}, Action: "ecr:DescribeImages"}]`, name, consent.PullAccessTag, guest, sid, s.Account)
}

// pullAccess grants a principal, which is given as YAML.
func (s *Story) pullAccess(repository, principal string) string {
	return s.custom("PullAccess", "ECRPullAccess", 600) + fmt.Sprintf(`
      RepositoryName: %q
      PrincipalArns: [%s]`, repository, principal)
}

// containerService runs the image tagged v1 in a repository.
func (s *Story) containerService(name, repository string) string {
	return fmt.Sprintf(`
  Service:
    Type: AWS::Lightsail::Container
    Properties:
      ServiceName: %q
      Power: nano
      Scale: 1
      PrivateRegistryAccess: {EcrImagePullerRole: {IsActive: true}}`, name) +
		s.custom("PullerRole", "LightsailImagePullerRole", 900) + `
      ServiceName: !Ref Service` +
		s.pullAccess(repository, "!GetAtt PullerRole.PrincipalArn") +
		s.custom("Deployment", "LightsailDeployment", 1500) + `
      ServiceName: !Ref Service
      Containers:
        - ContainerName: app
          Image: !Sub "${PullAccess.RepositoryUri}:v1"
          Command: [/idle]
          Environment: [{Variable: GREETING, Value: hello}]`
}
