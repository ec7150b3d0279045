package sandbox

func (c *Cloud) serveRepositoryPolicies() {}
