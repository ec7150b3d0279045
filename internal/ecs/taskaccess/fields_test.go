package taskaccess_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"stackhand/internal/ecs/taskaccess"
)

// needNothing lists the SDK's fields that call for no access of either role.
// Every other one must be in taskaccess.Definition, to be derived or warned of.
var needNothing = map[string]string{
	"TaskDefinition": `Cpu Memory EphemeralStorage InferenceAccelerators IpcMode PidMode NetworkMode PlacementConstraints
		EnableFaultInjection TrustedExecutionConfiguration RequiresAttributes
		Family Revision Status RegisteredAt RegisteredBy DeregisteredAt DeleteRequestedAt`,
	"ContainerDefinition": `Command EntryPoint WorkingDirectory User Interactive PseudoTerminal Privileged ReadonlyRootFilesystem
		Cpu Memory MemoryReservation ResourceRequirements LinuxParameters SystemControls Ulimits DockerLabels
		DependsOn Essential HealthCheck RestartPolicy StartTimeout StopTimeout VersionConsistency
		DisableNetworking DnsSearchDomains DnsServers ExtraHosts Hostname Links PortMappings`,
	// A volume driver runs on the instance, with the instance's role.
	"Volume":                 "Host DockerVolumeConfiguration",
	"EFSVolumeConfiguration": "TransitEncryptionPort",
	"FSxWindowsFileServerVolumeConfiguration": "FileSystemId RootDirectory",
	"FSxWindowsFileServerAuthorizationConfig": "Domain",
	"EnvironmentFile":                         "Type", // always s3
	"MountPoint":                              "ContainerPath",
	"RuntimePlatform":                         "CpuArchitecture",
}

func TestEveryFieldOfTheSDKIsClassified(t *testing.T) {
	var compare func(sdk, ours reflect.Type)
	compare = func(sdk, ours reflect.Type) {
		sdk, ours = element(sdk), element(ours)
		if sdk.Kind() != reflect.Struct || ours.NumField() == 0 { // its presence alone is warned of
			return
		}
		harmless := strings.Fields(needNothing[sdk.Name()])
		found := 0
		for f := range sdk.Fields() {
			own, read := ours.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, f.Name) })
			if f.IsExported() && read == slices.Contains(harmless, f.Name) {
				t.Errorf("%s.%s must be either derived or listed as needing nothing", sdk.Name(), f.Name)
			}
			if read {
				found++
				compare(f.Type, own.Type)
			}
		}
		if found != ours.NumField() {
			t.Errorf("%s has fields that the SDK's %s lacks", ours, sdk.Name())
		}
	}
	compare(reflect.TypeFor[types.TaskDefinition](), reflect.TypeFor[taskaccess.Definition]())
}

func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}
