package taskaccess

import "fmt"

// maxName is the most that ECS allows in a container's or a volume's name.
const maxName = 255

// Definition is the part of a task definition that bears on permissions. Its
// names are those of the ECS API, so that it decodes from any form of one.
type Definition struct {
	TaskDefinitionArn    string
	ExecutionRoleArn     string
	TaskRoleArn          string
	ContainerDefinitions []Container
	Volumes              []Volume

	RequiresCompatibilities []string
	// Compatibilities is what ECS worked out when the definition was registered.
	Compatibilities    []string
	RuntimePlatform    struct{ OperatingSystemFamily string }
	ProxyConfiguration *struct{}
}

// Check refuses a name that is longer than ECS allows. Every grant's cause
// repeats the name, so a huge one would take all memory.
func (def Definition) Check() error {
	check := func(kind string, index int, name string) error {
		if len(name) <= maxName {
			return nil
		}
		return fmt.Errorf("the name of %s %d has %d characters, and ECS allows %d", kind, index+1, len(name), maxName)
	}
	for i, c := range def.ContainerDefinitions {
		if err := check("container", i, c.Name); err != nil {
			return err
		}
	}
	for i, v := range def.Volumes {
		if err := check("volume", i, v.Name); err != nil {
			return err
		}
	}
	return nil
}

// Container is a container definition.
type Container struct {
	Name                  string
	Image                 string
	Secrets               []Secret
	RepositoryCredentials struct{ CredentialsParameter string }
	EnvironmentFiles      []struct{ Value string }
	CredentialSpecs       []string
	DockerSecurityOptions []string
	Environment           []Variable
	LogConfiguration      LogConfiguration
	FirelensConfiguration struct {
		Type    string
		Options struct {
			FileType  string `json:"config-file-type"`
			FileValue string `json:"config-file-value"`
		}
	}
	MountPoints []struct {
		SourceVolume string
		ReadOnly     bool
	}
	VolumesFrom []struct {
		SourceContainer string
		ReadOnly        bool
	}
}

// Variable is an entry of environment.
type Variable struct{ Name, Value string }

// Secret is an entry of secrets or secretOptions.
type Secret struct{ Name, ValueFrom string }

// LogConfiguration is where a container's output goes.
type LogConfiguration struct {
	LogDriver string
	Options   struct {
		Group       string `json:"awslogs-group"`
		Region      string `json:"awslogs-region"`
		CreateGroup string `json:"awslogs-create-group"`
	}
	SecretOptions []Secret
}

// Volume is a task's volume.
type Volume struct {
	Name                                    string
	EfsVolumeConfiguration                  *EFSVolume
	FsxWindowsFileServerVolumeConfiguration *FSxVolume
	ConfiguredAtLaunch                      bool
	S3FilesVolumeConfiguration              *struct{}
}

// FSxVolume is how an FSx for Windows File Server share is mounted.
type FSxVolume struct {
	AuthorizationConfig struct{ CredentialsParameter string }
}

// EFSVolume is how an EFS file system is mounted.
type EFSVolume struct {
	FileSystemID        string
	RootDirectory       string
	TransitEncryption   string
	AuthorizationConfig struct{ AccessPointID, IAM string }
}
