package credentials

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"stackhand/internal/base/awscall"
	"stackhand/internal/base/jsondoc"
)

// tokenFile is read on every use, since the kubelet rotates it.
type tokenFile string

// GetIdentityToken implements stscreds.IdentityTokenRetriever.
func (f tokenFile) GetIdentityToken() ([]byte, error) {
	token, err := os.ReadFile(string(f))
	if err != nil {
		return nil, fmt.Errorf("the token file cannot be read: %w", err)
	}
	if token = bytes.TrimSpace(token); len(token) == 0 {
		return nil, fmt.Errorf("the token file %s is empty", f)
	}
	return token, nil
}

// GetToken implements endpointcreds.AuthTokenProvider.
func (f tokenFile) GetToken() (string, error) {
	token, err := f.GetIdentityToken()
	return string(token), err
}

// Claims is what a token says about itself. None of it has been verified.
type Claims struct {
	Issuer    string
	Subject   string
	Audiences []string
	// Expires is zero if the token does not say.
	Expires time.Time
}

// ErrNotJWT means that a token has no claims to read.
var ErrNotJWT = errors.New("not a JWT")

// ReadClaims reads the JWT in a file. Its errors never quote the file's contents.
func ReadClaims(path string) (Claims, error) {
	token, err := tokenFile(path).GetToken()
	if err != nil {
		return Claims{}, err
	}
	malformed := fmt.Errorf("the token in %s is %w", path, ErrNotJWT)
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return Claims{}, malformed
	}
	var payload struct {
		Iss, Sub string
		Aud      jsondoc.List[string]
		Exp      float64
	}
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(text, &payload) != nil {
		return Claims{}, malformed
	}
	claims := Claims{Issuer: payload.Iss, Subject: payload.Sub, Audiences: payload.Aud}
	if payload.Exp != 0 {
		claims.Expires = time.Unix(int64(payload.Exp), 0).UTC()
	}
	return claims, nil
}

// RefusedError is STS's refusal to exchange a web identity token.
type RefusedError struct {
	// Code is STS's, such as "AccessDenied".
	Code string
	text string
}

func (e *RefusedError) Error() string { return e.text }

// exchanger tells a refused token from any later failure in a chain of roles.
type exchanger struct{ sts *sts.Client }

func (e exchanger) AssumeRoleWithWebIdentity(ctx context.Context, in *sts.AssumeRoleWithWebIdentityInput, options ...func(*sts.Options)) (*sts.AssumeRoleWithWebIdentityOutput, error) {
	out, err := e.sts.AssumeRoleWithWebIdentity(ctx, in, options...)
	if code := awscall.Code(err); code != "" {
		// A validation error may quote the value that it rejects.
		text := awscall.Explain(err, aws.ToString(in.RoleArn)).Error()
		return nil, &RefusedError{Code: code, text: strings.ReplaceAll(text, aws.ToString(in.WebIdentityToken), "[token]")}
	}
	return out, err
}
