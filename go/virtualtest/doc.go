// Package virtualtest gives each test a Kubernetes cluster of its own, forked from a base that is prepared once.
//
// The clusters are virtual clusters of one Roadstead server, the host. A fork shares its objects with the base until
// either changes them, so its cost does not grow with the base. Tests can run in parallel, use the same names, change
// cluster-scoped objects, and skip their own cleanup.
//
//	var env *virtualtest.Env
//
//	func TestMain(m *testing.M) {
//		var err error
//		if env, err = virtualtest.New(context.Background(), host, virtualtest.Options{}); err != nil {
//			log.Fatal(err)
//		}
//		defer env.Close()
//		installCRDsAndFixtures(env.Config())
//		m.Run()
//	}
//
//	func TestUpgrade(t *testing.T) {
//		t.Parallel()
//		client := kubernetes.NewForConfigOrDie(env.Fork(t))
//		// Nothing that client does is seen by another test.
//	}
//
// # The host
//
// The host's config may come from the kubeconfig that "roadstead serve" prints, or from envtest's Environment.Start on
// the stand-ins of "roadstead envtest". Its user must be allowed to create and delete virtualclusters.roadstead.dev in
// the namespace, and to get virtualclusters/proxy. That user is an administrator of each new cluster.
//
// A virtual cluster has nothing of its host's, so install CRDs through [Env.Config], not through envtest's Environment.
// Unlike envtest's server it runs controllers, unless [Options] say otherwise.
//
// # controller-runtime
//
// Give each test a manager of its own. To run several in one process, set Controller.SkipNameValidation in their
// options, and Metrics.BindAddress to "0".
//
// # What is left behind
//
// A fork is deleted when its test ends, and the base by [Env.Close]. If the test binary is killed, the host deletes them
// after [Options.TTL]. Until then an [Env] renews its clusters, so a test may leave one idle for any length of time.
package virtualtest
