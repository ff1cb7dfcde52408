//! Kubernetes' feature gates: those that Roadstead can switch, and how the others stand.

use super::{Release, Span};

/// Declares [`Gate`]. Each row has the first release that knows the gate, the first in which it is on by default, and
/// perhaps the first in which it can no longer be switched off.
macro_rules! gates {
    ($($(#[$doc:meta])* $name:ident: known $known:ident, on $on:ident $(, locked $locked:ident)?;)*) => {
        /// A feature gate whose feature Roadstead has, and can do without.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Gate {
            $($(#[$doc])* $name,)*
        }

        const FACTS: &[GateFacts] = &[$(GateFacts {
            gate: Gate::$name,
            name: stringify!($name),
            known: Release::$known,
            on: Release::$on,
            locked: &[$(Release::$locked)?],
        },)*];
    };
}

gates! {
    /// An object that cannot be read may be deleted with `ignoreStoreReadErrorWithClusterBreakingPotential`.
    AllowUnsafeMalformedObjectDeletion: known V1_34, on V1_37;
    /// exec, attach and port-forward over WebSocket need `create`.
    AuthorizePodWebsocketUpgradeCreatePermission: known V1_35, on V1_35;
    /// A CRD's status keeps `observedGeneration`.
    CRDObservedGenerationTracking: known V1_35, on V1_36;
    /// A CSIDriver keeps `serviceAccountTokenInSecrets`.
    CSIServiceAccountTokenSecrets: known V1_35, on V1_35, locked V1_36;
    /// Binding a pod clears its `status.nominatedNodeName`.
    ClearingNominatedNodeNameAfterBinding: known V1_34, on V1_35;
    /// ClusterTrustBundles are served.
    ClusterTrustBundle: known V1_34, on V1_37;
    /// A projected volume may hold trust bundles.
    ClusterTrustBundleProjection: known V1_34, on V1_37;
    /// `/flagz` is served.
    ComponentFlagz: known V1_34, on V1_36;
    /// `/statusz` is served.
    ComponentStatusz: known V1_34, on V1_36;
    /// The verbs `impersonate:MODE` and `impersonate-on:MODE:VERB` count.
    ConstrainedImpersonation: known V1_35, on V1_36;
    /// Any container may have `restartPolicy` and `restartPolicyRules`.
    ContainerRestartRules: known V1_34, on V1_35;
    /// Devices may be shared by capacity.
    DRAConsumableCapacity: known V1_34, on V1_36;
    /// Devices may have binding conditions.
    DRADeviceBindingConditions: known V1_34, on V1_36;
    /// DeviceTaintRules are served.
    DRADeviceTaintRules: known V1_35, on V1_37;
    /// Devices may have taints, and requests tolerations.
    DRADeviceTaints: known V1_34, on V1_36;
    /// A DeviceClass may stand for an extended resource.
    DRAExtendedResource: known V1_34, on V1_36, locked V1_37;
    /// Devices may consume shared counters.
    DRAPartitionableDevices: known V1_34, on V1_36;
    /// A write to a claim's status needs rights on `resourceclaims/binding` or `resourceclaims/driver`.
    DRAResourceClaimGranularStatusAuthorization: known V1_36, on V1_36;
    /// Deployments and ReplicaSets count `status.terminatingReplicas`.
    DeploymentReplicaSetTerminatingReplicas: known V1_34, on V1_35;
    /// A variable may come from a file, by `fileKeyRef`.
    EnvFiles: known V1_34, on V1_35;
    /// Webhooks are not called for token and access reviews.
    ExcludeAdmissionWebhookVirtualResources: known V1_37, on V1_37;
    /// WebSocket streams go untranslated to a kubelet that declares it takes them.
    ExtendWebSocketsToKubelet: known V1_36, on V1_36;
    /// An autoscaler keeps its behaviour's `tolerance`.
    HPAConfigurableTolerance: known V1_34, on V1_35, locked V1_37;
    /// An autoscaler counts generations.
    HPAGeneration: known V1_37, on V1_37;
    /// An autoscaler's `minReplicas` may be 0.
    HPAScaleToZero: known V1_34, on V1_37;
    /// A pod keeps `hostnameOverride`.
    HostnameOverride: known V1_34, on V1_35, locked V1_37;
    /// A pod keeps `image` volumes.
    ImageVolume: known V1_34, on V1_35, locked V1_36;
    /// `resize` takes a pod's own resources.
    InPlacePodLevelResourcesVerticalScaling: known V1_35, on V1_36;
    /// `resize` takes init containers that are no sidecars.
    InPlacePodVerticalScalingInitContainers: known V1_36, on V1_36, locked V1_37;
    /// `staticManifestsDir` loads webhooks and policies from files.
    ManifestBasedAdmissionControlConfig: known V1_36, on V1_37;
    /// A StatefulSet's rolling update keeps and follows `maxUnavailable`.
    MaxUnavailableStatefulSet: known V1_34, on V1_37;
    /// A CSINode's allocatable count may change.
    MutableCSINodeAllocatableCount: known V1_34, on V1_35, locked V1_36;
    /// A suspended Job's resources may change.
    MutablePodResourcesForSuspendedJobs: known V1_35, on V1_36;
    /// A Job's scheduling directives may change whenever it is suspended.
    MutableSchedulingDirectivesForSuspendedJobs: known V1_35, on V1_36;
    /// MutatingAdmissionPolicies are served and applied.
    MutatingAdmissionPolicy: known V1_34, on V1_36;
    /// A node keeps `status.declaredFeatures`, and admission heeds them.
    NodeDeclaredFeatures: known V1_35, on V1_36, locked V1_37;
    /// A bound claim gets the condition `Unused`.
    PersistentVolumeClaimUnusedSinceTime: known V1_36, on V1_37;
    /// PodCertificateRequests are served, and a projected volume may ask for a certificate.
    PodCertificateRequest: known V1_34, on V1_37;
    /// A pod gets its node's zone and region labels.
    PodTopologyLabelsAdmission: known V1_34, on V1_35;
    /// A Service's name may begin with a digit.
    RelaxedServiceNameValidation: known V1_34, on V1_36, locked V1_37;
    /// A container's status keeps `allocatedResourcesStatus`.
    ResourceHealthStatus: known V1_34, on V1_36;
    /// A resource's health keeps its `message`.
    ResourceHealthStatusMessage: known V1_36, on V1_36;
    /// A restart rule may have the action `RestartAllContainers`.
    RestartAllContainersOnContainerExits: known V1_35, on V1_36;
    /// A write to a ServiceCIDR ignores its status.
    ServiceCIDRStatusFieldWiping: known V1_36, on V1_36;
    /// StorageVersionMigrations are served and carried out.
    StorageVersionMigrator: known V1_34, on V1_37;
    /// IP addresses with leading zeros and CIDRs with host bits are refused.
    StrictIPCIDRValidation: known V1_34, on V1_36;
    /// Pod security is more lenient with `hostUsers: false`.
    UserNamespacesPodSecurityStandards: known V1_34, on V1_35, locked V1_35;
    /// A CSIDriver keeps `preventPodSchedulingIfMissing`.
    VolumeLimitScaling: known V1_35, on V1_37;
    /// A watch takes `sendInitialEvents`.
    WatchList: known V1_34, on V1_34;
    /// A watch with `sendInitialEvents` is gzipped on request.
    WatchListCompression: known V1_37, on V1_37;
}

pub(super) struct GateFacts {
    gate: Gate,
    name: &'static str,
    pub known: Release,
    pub on: Release,
    /// One release, or none.
    pub locked: &'static [Release],
}

impl Gate {
    /// Every gate, in the order of their names.
    pub fn all() -> impl Iterator<Item = Self> {
        FACTS.iter().map(|facts| facts.gate)
    }

    /// The gate of this name in Kubernetes.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|gate| gate.name() == name)
    }

    /// Its name in Kubernetes.
    pub fn name(self) -> &'static str {
        self.facts().name
    }

    pub(super) fn facts(self) -> &'static GateFacts {
        &FACTS[self as usize]
    }
}

/// How a gate that is no [`Gate`] stands in Roadstead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FixedState {
    On,
    Off,
    /// It concerns another component or only speed, and so changes no answer.
    Any,
}

/// `None` if the release has no such gate.
pub(crate) fn fixed_state(name: &str, release: Release) -> Option<FixedState> {
    let rows = include_str!("fixed_gates.txt").lines().filter(|row| row.contains(name)).map(Span::of_row);
    let mut rows = rows.filter(|(span, _)| span.contains(release)).filter_map(|(_, row)| row.split_once(' '));
    rows.find(|(gate, _)| *gate == name).map(|(_, state)| match state {
        "true" => FixedState::On,
        "false" => FixedState::Off,
        _ => FixedState::Any,
    })
}
