package rig

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// MotoServices are those that the sandbox leaves to moto, by signing name.
var MotoServices = []string{"dynamodb", "ecs", "eks", "elasticfilesystem", "iam", "kms", "secretsmanager", "ssm", "sts"}

// StartMoto starts a moto server, and returns a proxy to it for sandbox.Cloud.Mount.
func StartMoto(ctx context.Context) (proxy http.Handler, stop func() string, err error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, nil, err
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, nil, err
	}
	env := []string{"AWS_ACCESS_KEY_ID=moto", "AWS_SECRET_ACCESS_KEY=moto", "AWS_EC2_METADATA_DISABLED=true"}
	stop, err = Serve(ctx, address, env, Path(".tools/conda/bin/python"), "-m", "moto.server", "-H", host, "-p", port)
	return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}), stop, err
}
