# Made by: headwarden iam-policy --format terraform
variable "headwarden_role_name" {
  type        = string
  description = "The execution role of the instance group of the head node"
}

resource "aws_iam_role_policy" "headwarden" {
  name = "headwarden"
  role = var.headwarden_role_name
  policy = jsonencode({
    "Statement": [
      {
        "Action": [
          "sagemaker:ListClusters"
        ],
        "Effect": "Allow",
        "Resource": "*",
        "Sid": "ListClusters"
      },
      {
        "Action": [
          "sagemaker:DescribeCluster",
          "sagemaker:DescribeClusterEvent",
          "sagemaker:DescribeClusterNode",
          "sagemaker:ListClusterEvents",
          "sagemaker:ListClusterNodes"
        ],
        "Effect": "Allow",
        "Resource": "arn:*:sagemaker:*:*:cluster/*",
        "Sid": "ReadCluster"
      },
      {
        "Action": [
          "logs:FilterLogEvents",
          "logs:GetLogEvents"
        ],
        "Effect": "Allow",
        "Resource": "arn:*:logs:*:*:log-group:/aws/sagemaker/Clusters/*/*:*",
        "Sid": "ReadClusterLogs"
      },
      {
        "Action": [
          "ec2:DescribeAvailabilityZones",
          "ec2:DescribeInstanceTypeOfferings",
          "ec2:DescribeInstanceTypes",
          "ec2:DescribeRouteTables",
          "ec2:DescribeSecurityGroups",
          "ec2:DescribeSubnets",
          "ec2:DescribeVpcEndpoints"
        ],
        "Effect": "Allow",
        "Resource": "*",
        "Sid": "ReadNetwork"
      },
      {
        "Action": [
          "sagemaker:DescribeTrainingPlan"
        ],
        "Effect": "Allow",
        "Resource": "arn:*:sagemaker:*:*:training-plan/*",
        "Sid": "ReadTrainingPlans"
      }
    ],
    "Version": "2012-10-17"
  })
}
