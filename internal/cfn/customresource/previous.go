package customresource

// Previous returns the properties that an Update is leaving: in a rollback,
// those of the Update that is being undone. They may be invalid, and are zero
// in any other request.
func (r Request[P]) Previous() P {
	previous, _ := Decode[P](r.run.event.OldProperties)
	return previous
}

// Valid reports whether Properties are. In a Delete, they may be those of an Update that failed.
func (r Request[P]) Valid() bool {
	_, err := Decode[P](r.run.event.Properties)
	return err == nil
}
