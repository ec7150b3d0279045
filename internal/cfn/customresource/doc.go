// Package customresource speaks CloudFormation's custom resource protocol, so
// that a resource supplies only a properties type and two verbs.
//
// It makes sure that every request gets one timely answer. It decodes and
// checks properties, refuses a request that CloudFormation is not waiting for,
// turns panics and hung calls into FAILED, continues long work in a fresh
// invocation, and delivers the answer. A resource never sees the response URL.
package customresource
