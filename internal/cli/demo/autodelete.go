package demo

import (
	"context"
	"errors"
	"fmt"

	"stackhand/examples"
	"stackhand/internal/cfn/customresource"
	"stackhand/internal/dev/sandbox"
	"stackhand/internal/resource/ecrautodelete"
)

func autoDelete(ctx context.Context, n *narrator) {
	cloud := n.begin("A repository is emptied when, and only when, its stack deletes it")
	settings := ecrautodelete.Settings{Settings: customresource.Settings{Transport: cloud}}
	cloud.Provide(ecrautodelete.Type, sandbox.Function{Handler: ecrautodelete.New(cloud.Config(), settings)})

	deploy := func(stack, repository, stage, failAt string) error {
		_, err := cloud.Deploy(ctx, sandbox.Deployment{
			Stack: stack, Template: examples.Template("ecr-auto-delete.yaml"), ChangeSet: true, FailAt: failAt,
			Parameters: map[string]string{"RepositoryName": repository, "Stage": stage},
		})
		return err
	}
	expect := func(repository, want string) {
		got := "is gone"
		if count, exists := cloud.Images(repository); exists {
			got = fmt.Sprintf("holds %d images", count)
		}
		n.check(repository, got, want)
	}

	n.step("Deploy examples/ecr-auto-delete.yaml, and push 1,200 plain, multi-platform and archived images")
	n.must(deploy("shop", "web", "dev", ""))
	cloud.PushPlain("web", 899)
	cloud.PushBuildx("web", 100)
	cloud.Push("web", sandbox.Image{Archived: true})
	expect("web", "holds 1200 images")

	n.step("Rename web to storefront, and push 40 images there")
	n.must(deploy("shop", "storefront", "dev", ""))
	cloud.PushPlain("storefront", 40)
	expect("web", "is gone")
	expect("storefront", "holds 40 images")

	n.step("Rename storefront to market. 5 images reach market, then the update fails and rolls back")
	cloud.Watch(func(_ string, e sandbox.Event) {
		if e.PhysicalID == "market" && e.Status == "UPDATE_COMPLETE" {
			cloud.PushPlain("market", 5)
		}
	})
	if err := deploy("shop", "market", "dev", sandbox.AtEnd); !errors.Is(err, sandbox.ErrInjected) {
		n.check("the update", fmt.Sprint("ended with ", err), "a rollback")
	}
	expect("market", "is gone")
	expect("storefront", "holds 40 images")

	n.step("Deploy a second stack with Stage=prod, which retains its repository. Push 7 images, and delete the stack")
	n.must(deploy("vault", "releases", "prod", ""))
	cloud.PushPlain("releases", 7)
	n.must(cloud.Delete(ctx, sandbox.Deletion{Stack: "vault"}))
	expect("releases", "holds 7 images")

	n.step("Delete the first stack")
	n.must(cloud.Delete(ctx, sandbox.Deletion{Stack: "shop"}))
	expect("storefront", "is gone")
}
