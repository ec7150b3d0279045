package sandbox

type lightsailState struct{}

func (c *Cloud) serveLightsail() {}
