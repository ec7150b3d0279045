package sandbox

import (
	"encoding/xml"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

const recordsPerPage = 100

func (c *Cloud) serveCloudFormation() {
	serveRecords(c, "DescribeStacks", describeStacks)
	serveRecords(c, "DescribeStackEvents", describeStackEvents)
	serveRecords(c, "ListStackResources", listStackResources)
	serveRecords(c, "DescribeStackResource", describeStackResource)
	serveRecords(c, "GetTemplate", getTemplate)
	serveRecords(c, "DescribeChangeSet", describeChangeSet)
}

func serveRecords[Out any](c *Cloud, action string, serve func(name string, r *Records, query url.Values) (Out, error)) {
	c.operations["cloudformation:"+action] = func(call Call) ([]byte, error) {
		given := call.query.Get("StackName")
		name := given
		if parts := strings.Split(given, "/"); len(parts) == 3 && StackID(parts[1]) == given {
			name = parts[1]
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		s := c.stacks[name]
		if s == nil {
			return nil, refuse("ValidationError", "Stack with id %s does not exist", given)
		}
		out, err := serve(name, &s.records, call.query)
		if err != nil {
			return nil, err
		}
		var result strings.Builder
		err = xml.NewEncoder(&result).EncodeElement(out, xml.StartElement{Name: xml.Name{Local: action + "Result"}})
		return fmt.Appendf(nil, "<%[1]sResponse>%[2]s</%[1]sResponse>", action, result.String()), err
	}
}

type stacksReply struct {
	StackID              string             `xml:"Stacks>member>StackId"`
	Name                 string             `xml:"Stacks>member>StackName"`
	Status               types.StackStatus  `xml:"Stacks>member>StackStatus"`
	RootID               string             `xml:"Stacks>member>RootId,omitempty"`
	Created              time.Time          `xml:"Stacks>member>CreationTime"`
	Updated              *time.Time         `xml:"Stacks>member>LastUpdatedTime,omitempty"`
	Deleted              *time.Time         `xml:"Stacks>member>DeletionTime,omitempty"`
	ChangeSetID          string             `xml:"Stacks>member>ChangeSetId,omitempty"`
	DeletionMode         types.DeletionMode `xml:"Stacks>member>DeletionMode,omitempty"`
	RetainExceptOnCreate bool               `xml:"Stacks>member>RetainExceptOnCreate"`
	Parameters           []Parameter        `xml:"Stacks>member>Parameters>member"`
}

func describeStacks(name string, r *Records, _ url.Values) (stacksReply, error) {
	reply := stacksReply{StackID: StackID(name), Name: name, Status: r.Status, RetainExceptOnCreate: r.RetainExceptOnCreate, Parameters: r.Parameters}
	reply.Created = r.Created
	if !r.Updated.IsZero() {
		reply.Updated = &r.Updated
	}
	if !r.Deleted.IsZero() {
		reply.Deleted = &r.Deleted
	}
	if r.Root != "" {
		reply.RootID = StackID(r.Root)
	}
	if r.ChangeSet != nil {
		reply.ChangeSetID = regionalARN("cloudformation", "changeSet/"+name+"/1")
	}
	if r.Forced {
		reply.DeletionMode = types.DeletionModeForceDeleteStack
	}
	return reply, nil
}

type eventsReply struct {
	Events    []Event `xml:"StackEvents>member"`
	NextToken string  `xml:",omitempty"`
}

func describeStackEvents(_ string, r *Records, query url.Values) (eventsReply, error) {
	// The token counts from the oldest event, so that new ones do not shift it.
	end, err := strconv.Atoi(query.Get("NextToken"))
	if err != nil {
		end = len(r.Events)
	}
	start := max(end-recordsPerPage, 0)
	reply := eventsReply{Events: slices.Clone(r.Events[start:end])}
	slices.Reverse(reply.Events)
	if start > 0 {
		reply.NextToken = strconv.Itoa(start)
	}
	return reply, nil
}

// resourceRow is a resource's entry, whose time has another name than an event's.
type resourceRow struct {
	LogicalResourceID    string `xml:"LogicalResourceId"`
	PhysicalResourceID   string `xml:"PhysicalResourceId,omitempty"`
	ResourceType         string
	ResourceStatus       string
	ResourceStatusReason string `xml:",omitempty"`
	LastUpdatedTimestamp time.Time
}

func (e Event) row() resourceRow {
	return resourceRow{e.LogicalID, e.PhysicalID, e.Type, e.Status, e.Reason, e.Time}
}

type resourceReply struct{ StackResourceDetail resourceRow }

func describeStackResource(name string, r *Records, query url.Values) (resourceReply, error) {
	for _, entry := range r.Resources {
		if entry.LogicalID == query.Get("LogicalResourceId") {
			return resourceReply{entry.row()}, nil
		}
	}
	return resourceReply{}, refuse("ValidationError", "Resource %s does not exist for stack %s", query.Get("LogicalResourceId"), name)
}

type resourcesReply struct {
	Resources []resourceRow `xml:"StackResourceSummaries>member"`
	NextToken string        `xml:",omitempty"`
}

func listStackResources(_ string, r *Records, query url.Values) (resourcesReply, error) {
	resources, next := page(r.Resources, query.Get("NextToken"), recordsPerPage)
	reply := resourcesReply{NextToken: next}
	for _, entry := range resources {
		reply.Resources = append(reply.Resources, entry.row())
	}
	return reply, nil
}

type templateReply struct{ TemplateBody string }

func getTemplate(_ string, r *Records, _ url.Values) (templateReply, error) {
	return templateReply{TemplateBody: r.Template}, nil
}

type changeSetReply struct {
	ExecutionStatus types.ExecutionStatus
	CreationTime    time.Time
	Changes         []Removal `xml:"Changes>member"`
	NextToken       string    `xml:",omitempty"`
}

func describeChangeSet(_ string, r *Records, query url.Values) (changeSetReply, error) {
	if r.ChangeSet == nil {
		return changeSetReply{}, refuse("ChangeSetNotFound", "ChangeSet [%s] does not exist", query.Get("ChangeSetName"))
	}
	changes, next := page(r.ChangeSet.Removals, query.Get("NextToken"), recordsPerPage)
	return changeSetReply{ExecutionStatus: r.ChangeSet.Status, CreationTime: r.ChangeSet.Created, Changes: changes, NextToken: next}, nil
}

// page returns the items from the offset in token, and the next token.
func page[T any](items []T, token string, size int) ([]T, string) {
	start, _ := strconv.Atoi(token) // no token is the start
	items = items[min(start, len(items)):]
	if len(items) <= size {
		return items, ""
	}
	return items[:size], strconv.Itoa(start + size)
}
