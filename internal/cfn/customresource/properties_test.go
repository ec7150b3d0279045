package customresource_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/google/go-cmp/cmp"
)

func TestStringsStandForScalars(t *testing.T) {
	want := widgetProperties{Name: "true", Tags: []string{"123456789012"}, Ports: []port{{Number: 80, Public: true}}, Limit: new(10)}
	for _, properties := range []string{
		`{"Name": "true", "Tags": ["123456789012"], "Ports": [{"Number": "80", "Public": "true"}], "Limit": "10"}`,
		`{"Name": true, "Tags": 123456789012, "Ports": [{"Number": 80, "Public": true}], "Limit": 10}`,
		`{"Name": "true", "Tags": "123456789012", "Ports": {"Number": " 80", "Public": "True"}, "Limit": "010",
		  "ServiceToken": "arn", "ServiceTimeout": "60", "Revision": 3}`,
	} {
		inWorld(t, func(w *world) {
			w.ask(widgetRequest(cfn.RequestCreate, properties))
			w.want(cfn.StatusSuccess, "widget:true", "")
			if diff := cmp.Diff(want, w.seen[0].Properties); diff != "" {
				t.Errorf("%s (-want +got):\n%s", properties, diff)
			}
		})
	}
}

func TestAllProblemsAreReportedTogether(t *testing.T) {
	const properties = `{"name": "a", "Tags": ["{{resolve:secretsmanager:hunter2}}"], "Limit": {"a": "hunter2"},
		"Ports": [{"Number": "hunter2", "Public": "yes", "Protocol": "tcp"}, {"Number": "99999999999"}]}`
	inWorld(t, func(w *world) {
		w.ask(widgetRequest(cfn.RequestCreate, properties))
		for _, problem := range []string{
			`unknown property "name" (valid: Name, Tags, Ports, Limit, Revision)`,
			`unknown property "Protocol" (valid: Number, Public)`,
			"'Tags[0]' holds an unresolved {{resolve:...}}",
			"'Ports[0].Number' must be a whole number",
			"'Ports[1].Number' must be a whole number",
			"'Ports[0].Public' must be true or false",
			"'Limit' expected type",
			"Name is required",
		} {
			w.want(cfn.StatusFailed, "stackhand:not-started", problem)
		}
		if strings.Contains(w.Logs(), "hunter2") {
			t.Errorf("the logs hold a property's value:\n%s", w.Logs())
		}
	})
}

func TestDeleteGetsWhatCouldBeRead(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ask(widgetRequest(cfn.RequestDelete, `{"Name": "a", "Limit": "many", "Shape": "round"}`))
		w.want(cfn.StatusSuccess, "widget:old", "")
		if got := w.seen[0].Properties.Name; got != "a" {
			t.Errorf("Name = %q, want a", got)
		}
	})
}

func TestRequestFlags(t *testing.T) {
	for _, test := range []struct {
		old         string
		rollingBack bool
		revised     bool
	}{
		{old: `{"Name": "b", "Revision": 2}`},
		{old: `{"Name": "a", "Revision": "1"}`, revised: true},
		{old: `{"Invalid": true}`, rollingBack: true},
	} {
		inWorld(t, func(w *world) {
			req := widgetRequest(cfn.RequestUpdate, `{"Name": "a", "Revision": "2"}`)
			req.OldProperties, req.RollingBack = test.old, test.rollingBack
			w.ask(req)
			w.want(cfn.StatusSuccess, "widget:a", "")
			if got := w.seen[0]; got.Revised != test.revised || got.RollingBack != test.rollingBack {
				t.Errorf("from %s: Revised = %v, RollingBack = %v", test.old, got.Revised, got.RollingBack)
			}
		})
	}
}
