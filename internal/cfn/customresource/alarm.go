package customresource

import (
	"encoding/json"
	"fmt"
	"time"
)

// incompleteRollback starts the warning of a rollback that could not put everything back.
const incompleteRollback = "the rollback is incomplete"

// raiseAlarm returns the fields with which a log line counts towards the
// provider's IncompleteRollbackAlarm, since the stack itself shows only success.
// They are CloudWatch's embedded metric format, which needs no call.
func raiseAlarm() []any {
	const metadata = `{"Timestamp": %d, "CloudWatchMetrics": [{"Namespace": "stackhand", "Dimensions": [[]], "Metrics": [{"Name": "IncompleteRollbacks"}]}]}`
	return []any{"_aws", json.RawMessage(fmt.Sprintf(metadata, time.Now().UnixMilli())), "IncompleteRollbacks", 1}
}
