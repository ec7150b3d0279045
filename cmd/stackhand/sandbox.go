package main

type sandboxCommand struct{}
