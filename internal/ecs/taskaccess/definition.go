package taskaccess

// Definition is the part of a task definition that bears on permissions. Its
// names are those of the ECS API, so that it decodes from any form of one.
type Definition struct {
	TaskDefinitionArn    string
	ExecutionRoleArn     string
	TaskRoleArn          string
	ContainerDefinitions []Container
	Volumes              []Volume
}

// Container is a container definition.
type Container struct {
	Name                  string
	Image                 string
	Secrets               []Secret
	RepositoryCredentials struct{ CredentialsParameter string }
	EnvironmentFiles      []struct{ Value string }
	CredentialSpecs       []string
	LogConfiguration      LogConfiguration
	FirelensConfiguration struct {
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
	FsxWindowsFileServerVolumeConfiguration *struct{}
	S3FilesVolumeConfiguration              *struct{}
}

// EFSVolume is how an EFS file system is mounted.
type EFSVolume struct {
	FileSystemID        string
	RootDirectory       string
	TransitEncryption   string
	AuthorizationConfig struct{ AccessPointID, IAM string }
}
