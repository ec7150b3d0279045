package customresource

// Previous returns the properties that an Update is leaving: in a rollback,
// those of the Update that is being undone. They may be invalid, and are zero
// in any other request.
func (r Request[P]) Previous() P {
	previous, _ := Decode[P](r.run.event.OldProperties)
	return previous
}
