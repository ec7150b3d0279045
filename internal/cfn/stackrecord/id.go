package stackrecord

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// ID is a stack's ARN, taken apart.
type ID struct {
	ARN       string
	Partition string
	Region    string
	Account   string
	Name      string
}

// ParseID reads arn:PARTITION:cloudformation:REGION:ACCOUNT:stack/NAME/UUID.
func ParseID(stackID string) (ID, error) {
	parsed, err := arn.Parse(stackID)
	parts := strings.Split(parsed.Resource, "/")
	if err != nil || parsed.Service != "cloudformation" || len(parts) != 3 || parts[0] != "stack" || parts[1] == "" {
		return ID{}, fmt.Errorf("StackId %q is not a stack's ARN", stackID)
	}
	return ID{ARN: stackID, Partition: parsed.Partition, Region: parsed.Region, Account: parsed.AccountID, Name: parts[1]}, nil
}

// RegionalARN returns the ARN of a resource in the stack's account and region.
func (id ID) RegionalARN(service, resource string) string {
	return arn.ARN{Partition: id.Partition, Service: service, Region: id.Region, AccountID: id.Account, Resource: resource}.String()
}

// RepositoryARN returns the ARN of an ECR repository in the stack's account and region.
func (id ID) RepositoryARN(name string) string { return id.RegionalARN("ecr", "repository/"+name) }

// RoleARN returns the ARN of a role in the stack's account, less any path, which only IAM knows.
func (id ID) RoleARN(name string) string {
	return arn.ARN{Partition: id.Partition, Service: "iam", AccountID: id.Account, Resource: "role/" + name}.String()
}

// PseudoParameters returns what AWS::Region and its kin stand for in the stack.
func (id ID) PseudoParameters() map[string]string {
	return map[string]string{
		"AWS::AccountId": id.Account,
		"AWS::Partition": id.Partition,
		"AWS::Region":    id.Region,
		"AWS::StackId":   id.ARN,
		"AWS::StackName": id.Name,
	}
}
