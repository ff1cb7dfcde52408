type: object
description: Asks for manifests that are ready to commit or apply. Nothing is stored.
required: [spec]
properties:
  spec:
    type: object
    description: What to generate. Exactly one field is set.
    properties:
      run:
        type: object
        description: A Deployment, and a Service if there is a port.
        required: [name, image]
        properties:
          name: {type: string, description: "The name of the objects and the container, and the value of the label app."}
          image: {type: string, description: The container's image.}
          replicas: {type: integer, format: int32, description: How many pods to run. One by default.}
          port: {type: integer, format: int32, description: The port on which the container listens.}
          env:
            description: The container's environment, as a map of names to values or as a container's own list.
            x-kubernetes-preserve-unknown-fields: true
          command: {type: array, items: {type: string}, description: What to run in place of the image's entry point.}
      expose:
        type: object
        description: A Service for the pods of a workload or another Service, or for a Pod.
        required: [target]
        properties:
          target:
            type: object
            description: The object whose pods are selected. It is read with the caller's rights.
            required: [apiVersion, kind, name]
            properties:
              apiVersion: {type: string, description: "Its group and version, such as apps/v1."}
              kind: {type: string, description: "Its kind, such as Deployment."}
              namespace: {type: string, description: "The request's namespace, if given."}
              name: {type: string, description: Its name.}
          name: {type: string, description: The Service's name. By default the target's.}
          port: {type: integer, format: int32, description: "The Service's port. By default, each port of the target."}
          targetPort: {x-kubernetes-int-or-string: true, description: The pods' port by number or name. By default the same as port.}
          type: {type: string, description: "ClusterIP (the default), NodePort or LoadBalancer."}
      autoscale:
        type: object
        description: A HorizontalPodAutoscaler.
        required: [target, max]
        properties:
          target:
            type: object
            description: An object that has a scale subresource. It is read with the caller's rights.
            required: [apiVersion, kind, name]
            properties:
              apiVersion: {type: string, description: "Its group and version, such as apps/v1."}
              kind: {type: string, description: "Its kind, such as Deployment."}
              namespace: {type: string, description: "The request's namespace, if given."}
              name: {type: string, description: Its name.}
          min: {type: integer, format: int32, description: The fewest replicas. One by default.}
          max: {type: integer, format: int32, description: The most replicas.}
          cpuPercent: {type: integer, format: int32, description: "The use of CPU to aim for, as a share of the pods' requests. By default the autoscaler's own."}
  status:
    type: object
    description: The answer.
    properties:
      objects:
        type: array
        description: The manifests, in the order in which to create them.
        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
