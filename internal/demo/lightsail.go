package demo

import "context"

func lightsail(context.Context, *narrator) {}
