package taskaccess

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

const (
	// Parameter Store serves these itself, and DescribeParameters knows neither.
	secretReference = "aws/reference/secretsmanager/"
	publicParameter = "aws/service/"

	listKeys = "(KmsKeyArns, or --kms-key-arn)"
)

// reader is a service that decrypts on a role's behalf. An S3 object's ARN has no region.
type reader struct {
	use             Use
	service, region string
}

func (d *derivation) valueFrom(cause, field, text string) {
	if d.unresolved(UseExecution, cause, field, d.withoutSelector(text)) {
		return
	}
	if _, ok := parseARN(text, "secretsmanager"); ok {
		d.secret(cause, text)
	} else {
		d.parameter(cause, text)
	}
}

// withoutSelector drops the :key:stage:id that may follow a secret's ARN, which no grant depends on.
func (d *derivation) withoutSelector(text string) string {
	const arnFields = 7
	fields := strings.SplitN(d.masked(text), ":", arnFields+1)
	if len(fields) <= arnFields || fields[2] != "secretsmanager" {
		return text
	}
	return text[:len(text)-len(fields[arnFields])-1]
}

// parameter takes a name or an ARN, perhaps with a version or label.
func (d *derivation) parameter(cause, text string) {
	parameter, path, ok := d.locateParameter(text)
	if !ok {
		d.problem(cause, "%q is not a parameter's name or ARN, nor a secret's ARN", text)
		return
	}
	name, _, _ := strings.Cut(path, ":")
	parameter.Resource = "parameter/" + name

	secret, isReference := strings.CutPrefix(path, secretReference)
	switch {
	case isReference && arn.IsARN(secret):
		parameter.Resource = "parameter/" + path
		d.secret(cause, secret)
	case isReference:
		named := parameter
		named.Service, named.Resource = "secretsmanager", "secret:"+strings.TrimPrefix(name, secretReference)
		d.secretAt(cause, named, true)
	case strings.HasPrefix(name, publicParameter):
		parameter.AccountID = ""
	default:
		shown := text
		if arn.IsARN(text) && parameter.Region == d.Region {
			shown = "/" + name
		}
		fact, _ := d.stored(cause, parameter, Ref{Kind: KindParameter, Region: parameter.Region, ID: name}, shown)
		if !arn.IsARN(text) {
			d.mistakenSecret(cause, text, fact)
		}
	}
	d.execution.allow(cause, literal(parameter.String()), always, "ssm:GetParameters")
}

// mistakenSecret points out a secret that goes by a bare name, which ECS takes for a parameter's.
func (d *derivation) mistakenSecret(cause, text string, parameter Fact) {
	const rule = "ECS takes a bare name for a parameter's"
	name, selector, _ := strings.Cut(text, ":")
	secret := Ref{Kind: KindSecret, Region: d.Region, ID: name}
	if parameter.Missing {
		d.refs[secret] = true
	}
	// A parameter's name has none of these characters, and starts with a slash if it has any.
	unlikeParameter := strings.ContainsAny(name, "+=@") || strings.Index(name, "/") > 0
	switch found := d.facts[secret].ARN; {
	case parameter.Missing && found != "":
		d.problem(cause, "%q is a secret's name, but %s: use the secret's ARN, %s", name, rule, found)
	case strings.Contains(selector, ":"):
		d.problem(cause, "%q ends in a secret's :key:stage:id, but %s: use the secret's ARN", text, rule)
	case d.facts == nil && unlikeParameter:
		d.warn("%s: %q looks like a secret's name, but %s: if it is a secret, use its ARN", cause, name, rule)
	}
}

// locateParameter returns where a parameter is, and its path without the leading slash.
func (d *derivation) locateParameter(text string) (at arn.ARN, path string, ok bool) {
	at, isARN := parseARN(text, "ssm")
	path = text
	if isARN {
		path, isARN = strings.CutPrefix(at.Resource, "parameter/")
	}
	path = strings.TrimPrefix(path, "/")
	public := strings.HasPrefix(path, publicParameter)
	switch {
	case path == "" || path[0] == ':':
		return at, path, false
	case isARN:
		return at, path, at.Region != "" && (at.AccountID != "" || public)
	case strings.HasPrefix(text, "arn:"), strings.Contains(strings.ToLower(text), "arn:aws") && !strings.HasPrefix(path, secretReference):
		return at, path, false // a mistyped ARN
	case public:
		return d.regional("ssm"), path, true
	default:
		return d.own("ssm", ""), path, true
	}
}

// secret takes a name, or an ARN that may go on with :key:stage:id.
func (d *derivation) secret(cause, text string) {
	if !strings.Contains(text, ":") {
		d.secretAt(cause, d.own("secretsmanager", "secret:"+text), true)
		return
	}
	secret, ok := parseARN(text, "secretsmanager")
	fields := strings.Split(secret.Resource, ":")
	if !ok || secret.Region == "" || secret.AccountID == "" || len(fields) < 2 || fields[0] != "secret" || fields[1] == "" {
		d.problem(cause, "%q is not a Secrets Manager secret's name or ARN", text)
		return
	}
	secret.Resource = "secret:" + fields[1]
	d.secretAt(cause, secret, false)
}

func (d *derivation) secretAt(cause string, secret arn.ARN, byName bool) {
	name := strings.TrimPrefix(secret.Resource, "secret:")
	ref, shown := Ref{Kind: KindSecret, Region: secret.Region, ID: secret.String()}, name
	if byName {
		ref.ID = name
	}
	if secret.Region != d.Region {
		shown += " in " + secret.Region
	}
	fact, known := d.stored(cause, secret, ref, shown)

	const neverWorks = "a partial ARN never works for a name that ends in a hyphen and six characters"
	looksFull := !byName && suffixPattern().MatchString(name)
	resource := literal(secret.String())
	switch {
	case known && looksFull && fact.ARN != secret.String():
		d.problem(cause, "%s: use %s", neverWorks, fact.ARN)
	case known:
		resource = literal(fact.ARN)
	case !looksFull:
		resource += "-??????"
	case wordPattern().MatchString(name) && fact.Missing:
		d.problem(cause, "%s: use the full ARN", neverWorks)
	case wordPattern().MatchString(name):
		d.warn("%s: %s is taken for a full ARN, since %s", cause, secret, neverWorks)
	}
	d.execution.allow(cause, resource, always, "secretsmanager:GetSecretValue")
}

// stored describes a parameter or secret, and grants the use of its key.
func (d *derivation) stored(cause string, at arn.ARN, ref Ref, shown string) (Fact, bool) {
	through := reader{use: UseExecution, service: at.Service, region: at.Region}
	d.readers[through] = true
	keysListed := len(d.KMSKeys) > 0
	if d.Account != "" && at.AccountID != d.Account {
		if !keysListed {
			d.warn("%s: it is in account %s and cannot be described: list its KMS key %s", cause, at.AccountID, listKeys)
		}
		return Fact{}, false
	}
	fact, known := d.describe(ref, shown)
	switch {
	case fact.Key != "":
		d.decrypt(cause, fact.Key, through)
	case fact.KeyError != "" && keysListed:
		d.warn("%s: its key is taken to be among those listed: %s", cause, fact.KeyError)
	case fact.KeyError != "":
		d.problem(cause, "its key is unknown, so list the key's ARN %s: %s", listKeys, fact.KeyError)
	case d.facts == nil && !keysListed:
		d.warn("secrets and parameters were not looked up: list any customer-managed KMS key that they use %s", listKeys)
	}
	return fact, known
}

// listedKeys grants each key through whichever services the task reads from in its region.
func (d *derivation) listedKeys() {
	for _, text := range d.KMSKeys {
		key, _ := parseARN(text, "kms")
		used := false
		for through := range d.readers {
			if through.region == key.Region || through.region == "" {
				d.decrypt("listed KMS key", text, reader{use: through.use, service: through.service, region: key.Region})
				used = true
			}
		}
		if !used {
			d.warn("key %s is not granted: the task reads no secret, parameter or file in its region", text)
		}
	}
}

func (d *derivation) decrypt(cause, key string, through reader) {
	// The suffix is the same in every partition.
	via := Condition{Key: "kms:ViaService", Value: through.service + "." + through.region + ".amazonaws.com"}
	role := d.execution
	if through.use == UseTask {
		role = d.task
	}
	role.allow(cause, literal(key), via, "kms:Decrypt")
}
