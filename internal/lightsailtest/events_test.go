package lightsailtest_test

import (
	"os"
	"testing"

	"github.com/aws/aws-lambda-go/lambda"

	"stackhand/internal/cfn/customresource"
	"stackhand/internal/dev/seed"
	"stackhand/internal/resource/ecrpullaccess"
	"stackhand/internal/resource/lightsaildeployment"
	"stackhand/internal/resource/lightsailpullerrole"
	"stackhand/internal/state"
)

func (w *world) invokeSample(handler lambda.Handler, name string) string {
	w.t.Helper()
	event, err := os.ReadFile("../../events/" + name + ".json")
	w.must(err)
	reply, err := handler.Invoke(w.ctx, event)
	w.must(err)
	return string(reply)
}

func TestSampleEventsDoRealWork(t *testing.T) {
	for _, names := range [][]string{{"create"}, {"update"}, {"delete"}, {"create", "update", "delete"}} {
		inWorld(t, func(w *world) {
			w.must(seed.Lightsail(w.ctx, w.Cloud))
			cfg, local := w.Config(), customresource.Settings{Local: true}
			for _, name := range names {
				// Each sam local invoke starts with no state.
				for function, handler := range map[string]lambda.Handler{
					"lightsail-puller-role": lightsailpullerrole.New(cfg, lightsailpullerrole.Settings{Settings: local, Store: state.InMemory()}),
					"ecr-pull-access":       ecrpullaccess.New(cfg, ecrpullaccess.Settings{Settings: local, Store: state.InMemory()}),
					"lightsail-deployment":  lightsaildeployment.New(cfg, lightsaildeployment.Settings{Settings: local}),
				} {
					before, event := w.writes(), function+"/"+name
					w.contains(w.invokeSample(handler, event), `"Status":"SUCCESS"`)
					want(w, event+" wrote", w.writes() > before, event != "lightsail-deployment/delete")
				}
			}
		})
	}
}

func TestRepairsSampleEventsRestoreWhatIsRecorded(t *testing.T) {
	inWorld(t, func(w *world) {
		w.must(seed.Lightsail(w.ctx, w.Cloud))
		w.deploys(stackOf(grant("Grant", "site-web", appRole), puller("Role", "site-web", false)))
		w.SetPolicy("site-web", "")
		w.SwitchPuller("site-web", false)
		w.invokeSample(w.repair, "repair/repository")
		w.invokeSample(w.repair, "repair/service")
		want(w, "the grant", w.granted("site-web", "Grant"), appRole)
		want(w, "the role is on", w.pullerOn("site-web"), true)
	})
}
