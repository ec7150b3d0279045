package main

type taskAccessCommand struct{}
